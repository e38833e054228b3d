#!/usr/bin/env bats
# make install, seen from outside the checkout. tests/install has the routes that need a bare system.
load common

setup_file() {
    export PREFIX="$BATS_FILE_TMPDIR/my tools"
    make -s -C "$ROOT" BUILD="${OV3D_BUILD#"$ROOT"/}" install
}

@test "the installed command runs the DAG from any folder" {
    PATH=/usr/bin:/bin "$PREFIX/bin/ov3d" discover DATASET=synthetic CONFIG="$ROOT/tests/tiny.yaml"
    [ -s runs/synthetic/labels.h5 ]
}

@test "each tool's man page has all its options" {
    for source in "$ROOT"/tools/*.c; do
        tool=$(basename "$source" .c)
        "$tool" --help | sed -nE '/--help/d; s/^  (-., )?(--[a-z0-9-]+).*/\2/p' | sort >options
        sed 's/\\f[BRI]//g; s/\\-/-/g' "$PREFIX/share/man/man1/$tool.1" | grep -oE -- '--[a-z0-9-]+' | sort -u >documented
        [[ -s options && -z $(comm -23 options documented) ]]
    done
    grep -q DATASET "$PREFIX/share/man/man1/ov3d.1"
}

@test "completion offers targets, variables, their choices and options" {
    # shellcheck source=packages/completion.bash
    source "$PREFIX/share/bash-completion/completions/box-cat"
    offers() {
        local function word=${2##*=} COMP_LINE="$1 $2"
        local COMP_POINT=${#COMP_LINE}
        function=$(complete -p "$1" | sed -E 's/.*-F ([^ ]+).*/\1/')
        "$function" "$1" "$word" || true
        echo "${COMPREPLY[*]}"
    }
    [ "$(offers ov3d disc)" = discover ]
    [ "$(offers ov3d CLA)" = CLASSES= ]
    [ "$(offers ov3d DATASET=s)" = 'scannet sunrgbd synthetic' ]
    [ "$(offers box-cat --min)" = --min-score= ]
}

@test "uninstalling leaves no file" {
    cp -a "$PREFIX" copy
    make -s -C "$ROOT" uninstall PREFIX="$PWD/copy"
    [ -z "$(find copy ! -type d)" ]
}
