# shellcheck shell=bash
# Completion for ov3d and its tools, from their own --help. Where nothing is offered, bash offers files.

_ov3d_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

_ov3d_tool() {
    [[ $2 != -* ]] || _ov3d_offer "$("$1" --help | sed -nE 's/^  (-., )?(--[a-z0-9-]+=?).*/\2/p')" "$2"
}

# A variable's choices are the words of its line in the help: "sparse (default) or uni3detr".
_ov3d() {
    local word=${COMP_LINE:0:COMP_POINT}
    word=${word##* }
    case $word in
    DATASET=* | METHOD=* | MODEL=* | LOSS=* | DEVICE=* | PROTOCOL=* | MASKS=* | NAMING=*)
        _ov3d_offer "$("$1" --help | sed -nE "/^    ${word%%=*}=/{s/^ *[^ ]+ +(.*: )?//; s/,| or|\(default[^)]*\)//g; p}")" "${word#*=}"
        ;;
    *=*) ;;
    *) _ov3d_offer "$("$1" --help | sed -nE 's/^    ([a-z]+|[A-Z_]+=).*/\1/p')" "$2" ;;
    esac
}

complete -o default -F _ov3d ov3d
# Each tool's entry in this folder is a link to this file.
for _ov3d_link in "${BASH_SOURCE[0]%/*}"/*; do
    [[ ! -L $_ov3d_link || ! $_ov3d_link -ef ${BASH_SOURCE[0]} ]] || complete -o default -F _ov3d_tool "${_ov3d_link##*/}"
done
unset _ov3d_link
