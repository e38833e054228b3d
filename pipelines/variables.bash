#!/usr/bin/env bash
# The users' variables: their defaults and checks. Paths come out absolute, since the DAG runs inside OUT.
# shellcheck disable=SC2034 # plan.bash reads what this sets

mapfile -t VARIABLES < <(sed -n 's/^    \([A-Z_]\+\)=.*/\1/p' "$PIPELINES/usage.txt")

set_variable() {
    [[ " ${VARIABLES[*]} " == *" $1 "* ]] || misuse "there is no variable $1 (see --help)"
    printf -v "$1" %s "$2"
}

absolute() {
    local path=${!1/#\~\//$HOME/}
    printf -v "$1" %s "$(realpath -ms -- "$path")"
}

# path_or VARIABLE WORD...: unless it is empty or one of the words, it is a path that must exist.
path_or() {
    local name=$1 given=${!1}
    shift
    [[ -z $given || " $* " == *" $given "* ]] && return
    absolute "$name"
    [[ -e ${!name} ]] || fail "$name=$given: no such file or folder${1:+, and not one of: $*}"
}

one_of() {
    local name=$1
    shift
    printf -v "$name" %s "${!name,,}"
    [[ -z ${!name} || " $* " == *" ${!name} "* ]] || misuse "$name: expected one of: $*; found '${!name}'"
}

# preset VARIABLE FOLDER: it names one of the settings files there.
preset() {
    local files=("$PIPELINES/$2"/*.yaml)
    files=("${files[@]##*/}")
    one_of "$1" "${files[@]%.yaml}"
}

# Looking at a run must not redo it with other settings, so what is not given is as in that run.
recall_last_run() {
    local entry name
    [[ -f $OUT/.work/variables && -z $DATA ]] || return 0
    while IFS= read -r -d '' entry; do
        name=${entry%%=*}
        [[ $name == VOCAB && -n $CLASSES || $name == CLASSES && -n $VOCAB || -n ${!name-} ]] ||
            set_variable "$name" "${entry#*=}"
    done <"$OUT/.work/variables"
}

remember_run() {
    local name
    for name in "${VARIABLES[@]}"; do
        [[ $name =~ ^(OUT|DEVICE|LAUNCH)$ ]] || printf '%s=%s\0' "$name" "${!name}"
    done | (umask 077 && store "$OUT/.work/variables") # LLM_URL may hold a secret
}

apply_defaults() {
    : "${METHOD:=default}" "${MODEL:=sparse}" "${PROPOSALS:=geometry}" "${EVAL_SPLIT:=val}" "${LAUNCH:=local}"
    : "${DEVICE:=auto}" "${ANNOTATION:=base}" "${ROUNDS:=1}" "${NEW_NAMES:=no}"
    if [[ -n $WEIGHTS ]]; then : "${SPLIT:=all}"; else : "${SPLIT:=train}"; fi
    case $DATASET in
    scannet) default_vocab=scannet60 scans_per_shard=4 ;;
    sunrgbd) default_vocab=sunrgbd46 scans_per_shard=200 ;;
    *) default_vocab='' scans_per_shard=16 ;;
    esac
    if [[ $DATASET == custom && -z $DATA ]]; then
        misuse "DATASET=custom needs DATA=FOLDER"
    elif [[ $DATASET != synthetic && -z $DATA ]]; then
        [[ -d data/$DATASET ]] || fail "data/$DATASET: no such folder: put the download there, or give DATA=FOLDER"
        DATA=data/$DATASET
    fi
    if [[ -z $VOCAB$CLASSES$WEIGHTS && -n $default_vocab ]]; then
        VOCAB=$PIPELINES/../data/vocab/$default_vocab.yaml
    elif [[ -z $VOCAB$CLASSES$WEIGHTS && $DATASET == custom ]] && wants 'discover|train|eval|view|report'; then
        misuse 'name the classes, with CLASSES="sofa, desk" or VOCAB=FILE'
    fi
}

check_variables() {
    local name
    preset METHOD methods
    preset MODEL models
    one_of PROTOCOL room frame
    one_of LOSS plain sgur lgha both
    one_of DEVICE auto cpu cuda
    one_of ANNOTATION base none
    one_of NEW_NAMES yes no
    one_of ROUNDS 1 2
    [[ $ROUNDS$LABELS != 2none ]] || misuse "ROUNDS=2 needs labels to revise, found LABELS=none"
    one_of HIERARCHY table llm
    [[ $HIERARCHY != table ]] || LLM_URL='' LLM_MODEL=''
    [[ $HIERARCHY != llm || -n $LLM_URL ]] || misuse "HIERARCHY=llm needs LLM_URL and LLM_MODEL"
    [[ $SEED =~ ^[0-9]*$ ]] || misuse "SEED: expected a whole number, found '$SEED'"
    [[ -z $VOCAB || -z $CLASSES ]] || misuse "give VOCAB or CLASSES, not both"
    [[ ${LLM_URL:+set} == "${LLM_MODEL:+set}" ]] || misuse "LLM_URL and LLM_MODEL go together"
    [[ -z $WEIGHTS ]] || ! wants 'discover|train|eval' || misuse "WEIGHTS is for detect, view and report"
    [[ -n $WEIGHTS ]] || ! wants detect || misuse "detect needs WEIGHTS=model.h5"
    for name in DATA VOCAB CAPTURE TRUTH DETECTIONS INDEX WEIGHTS CONFIG; do
        path_or "$name"
    done
    path_or SPLIT train val test all
    path_or EVAL_SPLIT train val test all
    path_or PROPOSALS geometry scratch
    path_or LABELS none
    [[ $LAUNCH == */* || ! -x $PIPELINES/launchers/$LAUNCH ]] || LAUNCH=$PIPELINES/launchers/$LAUNCH
    path_or LAUNCH
    [[ -z $CACHE || $CACHE == none ]] || absolute CACHE
    export IMAGE_CACHE=${CACHE:-$OUT/cache}/images
    [[ $CACHE != none ]] || IMAGE_CACHE=''
}

settle_variables() {
    local name
    for name in "${VARIABLES[@]}"; do
        export "$name=${!name-}"
    done
    preset DATASET datasets
    [[ -n $DATASET$OUT ]] || misuse "name the data, with DATASET=scannet, sunrgbd, custom or synthetic"
    : "${OUT:=runs/$DATASET${WEIGHTS:+-detect}}"
    absolute OUT
    wants 'discover|train|eval|detect' || recall_last_run
    [[ -n $DATASET ]] || misuse "name the data, with DATASET=scannet, sunrgbd, custom or synthetic"
    apply_defaults
    check_variables
}
