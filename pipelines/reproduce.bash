#!/usr/bin/env bash
# Runs one table of tables.txt, each row and seed in an OUT of its own, and prints it as Markdown.
# shellcheck disable=SC2154 # ov3d sets make_options

# ScanNet has its own 20 classes for this setting.
without_annotation() {
    if [[ $DATASET == scannet && -z $VOCAB$CLASSES ]]; then
        export VOCAB=$PIPELINES/../data/vocab/scannet20.yaml
    fi
    export ANNOTATION=none
}

# mean_and_spread FIGURE FOLDER: over the seeds' scores there.
mean_and_spread() {
    local stage classes measure seed files=()
    IFS=. read -r stage classes measure <<<"$1"
    for seed in $SEEDS; do files+=("$2/seed$seed/$stage.txt"); done
    awk -v classes="$classes" -v back="$([[ $measure == AP ]] && echo 1 || echo 0)" '
        FNR == 1 { totals = 0 }
        !NF { totals = 1 }
        totals && $1 == classes { x = $(NF - back); n++; sum += x; squares += x * x }
        END {
            if (!n) printf "-"; else printf "%.1f", sum / n
            spread = n ? squares - sum * sum / n : 0
            if (n > 1) printf " ± %.1f", sqrt(spread > 0 ? spread / (n - 1) : 0)
        }' "${files[@]}"
}

# lacking_input VARIABLE=VALUE...: prints the first that the user had to give, and has not.
lacking_input() {
    local setting name
    for setting; do
        name=${setting%=}
        [[ $setting != *= ]] || [[ -n ${!name-} && ! ${!name} =~ ^(geometry|scratch)$ ]] || { echo "$name" && return; }
    done
}

# run_row FOLDER VARIABLE=VALUE...
run_row() {
    local folder=$1 seed setting settings=()
    for setting in "${@:2}"; do [[ $setting == *= ]] || settings+=("$setting"); done
    for seed in $SEEDS; do
        local run=(ov3d "${make_options[@]}" "${settings[@]}" SEED="$seed" OUT="$folder/seed$seed")
        mkdir -p "$folder/seed$seed"
        "${run[@]}" discover >"$folder/seed$seed/labels.txt"
        "${run[@]}" eval >"$folder/seed$seed/detector.txt"
    done
    protocol=$(tail -n 1 "$folder/seed$seed/detector.txt")
}

# table_row NAME|VARIABLES|SUN|SCANNET: runs the row, and adds it to $markdown.
table_row() {
    local name text sun scannet settings published=() lacking i cell
    IFS='|' read -r name text sun scannet <<<"$1"
    read -ra settings <<<"$text"
    [[ $DATASET != sunrgbd ]] || read -ra published <<<"$sun"
    [[ $DATASET != scannet ]] || read -ra published <<<"$scannet"
    name=${name% }
    local folder=${name,,}
    folder=$OUT/${folder//+([^a-z0-9])/-}
    lacking=$(lacking_input "${settings[@]}")
    if [[ $name == LLM_MODEL && -z $lacking ]]; then
        name=$LLM_MODEL folder+=-$(digest <<<"$LLM_MODEL")
    fi
    [[ ${settings[0]} == - || -n $lacking ]] || run_row "$folder" "${settings[@]}"
    markdown+="| $name${lacking:+ (needs $lacking)}"
    for i in "${!figures[@]}"; do
        cell='not run'
        [[ ${settings[0]} == - || -n $lacking ]] || cell=$(mean_and_spread "${figures[i]}" "$folder")
        markdown+=" | $cell${published[i]:+ (${published[i]})}"
    done
    markdown+=$' |\n'
}

reproduce() {
    local name lines figures line markdown protocol=''
    shopt -s extglob
    for name in "${VARIABLES[@]}"; do export "$name=${!name-}"; done
    preset DATASET datasets
    [[ $TABLE =~ ^[1-5]$ && -n $DATASET ]] || misuse "reproduce needs DATASET, and TABLE=1, 2, 3, 4 or 5"
    : "${SEEDS:=0 1 2}" "${OUT:=runs/$DATASET-table$TABLE}" "${CACHE:=$OUT/cache}"
    SEEDS=${SEEDS//,/ }
    [[ $SEEDS =~ ^[0-9\ ]+$ ]] || misuse "SEEDS: expected whole numbers, found '$SEEDS'"
    [[ $TABLE != 2 ]] || without_annotation
    mapfile -t lines < <(sed -n "/^$TABLE: /,/^\$/p" "$PIPELINES/tables.txt" | grep .)
    read -ra figures <<<"${lines[1]}"
    printf -v markdown ' | %s25' "${figures[@]//./ }"
    markdown="|$markdown |"$'\n'"|---$(printf '|---%.0s' "${figures[@]}")|"$'\n'
    for line in "${lines[@]:2}"; do table_row "$line"; done
    printf 'Table %s\n\n%s\nMean and standard deviation over seeds %s; %s.\n%s\n' "${lines[0]}" "$markdown" "$SEEDS" "$protocol" \
        "In brackets, the published figure, which is for the full dataset and the paper's own models." | tee "$OUT/table.md"
}
