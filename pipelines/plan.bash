#!/usr/bin/env bash
# Writes what dag.mk reads, in OUT/.work: plan.mk, and for each stage a stamp that holds its settings and
# the size and time of its outside inputs. A stamp is rewritten only when it changes, and then Make rebuilds
# that stage.
# shellcheck disable=SC2154 # variables.bash sets the lower-case ones

# store FILE: writes stdin there, unless it is there already.
store() {
    local partial=${1%/*}/.ov3d-partial-$$
    cat >"$partial" 2>/dev/null || { rm -f "$partial" && fail "$1: cannot be written; is the disk full?"; }
    if cmp -s "$partial" "$1"; then rm "$partial"; else mv "$partial" "$1"; fi
}

# stamp NAME LINE...
stamp() {
    local file=$OUT/.work/$1.stamp text old=''
    printf -v text '%s\n' "$version" "${@:2}"
    [[ ! -f $file ]] || IFS= read -r -d '' old <"$file" || true
    [[ $old == "$text" ]] || printf %s "$text" | store "$file"
}

digest() { sha256sum | cut -c1-16; }

# What tells that files, or the files in folders, have changed. Words that are no paths stand for themselves.
fingerprint() {
    local path
    for path; do
        if [[ $path == /* ]]; then find -L "$path" -type f -printf '%p %s %T@\n' | sort | digest; else echo "$path"; fi
    done
}

# Each tool's options from the presets, CONFIG and the variables, in rising priority.
gather_settings() {
    local tool text own=$OUT/.work/variables.yaml
    local files=("$PIPELINES/datasets/$DATASET.yaml" "$PIPELINES/methods/$METHOD.yaml"
        "$PIPELINES/models/$MODEL.yaml")
    [[ $METHOD/$MODEL != paper/uni3detr ]] || files+=("$PIPELINES/paper-training.yaml")
    files+=(${CONFIG:+"$CONFIG"} "$own")
    echo "train3d: {${LOSS:+loss: $LOSS, }${SEED:+seed: $SEED}}" >"$own"
    [[ $HIERARCHY != llm ]] || echo "llm-hier: {regenerate: true}" >>"$own"
    text=$(cat "${files[@]}" | tr -d '\0')
    declare -gA settings
    for tool in "${CONFIGURED_TOOLS[@]}"; do
        settings[$tool]=''
        [[ $text != *$tool* ]] || settings[$tool]=$("$tool" "${files[@]/#/--config=}" --show-config)
    done
}

CONFIGURED_TOOLS=(scene-synth scene-import scene-export llm-hier ov2d-import ov2d-detect backproject cagnostic3d
    hungarian-match train3d detect3d eval-ap eval-report scene-view)

# What each tool's jobs ask of the scheduler. No stamp holds it, since it changes no result.
write_resources() {
    local tool
    rm -rf "$OUT/.work/resources"
    [[ $LAUNCH != */launchers/local && -n $CONFIG ]] || return 0
    mkdir "$OUT/.work/resources"
    for tool in "${CONFIGURED_TOOLS[@]}"; do
        "$tool" --config "$CONFIG" --show-resources >"$OUT/.work/resources/$tool"
    done
}

# A tool's settings, and the state of the files and folders that they name as inputs.
settings_of() {
    local line path
    echo "${settings[$1]}"
    while read -r line; do
        [[ $line =~ ^([a-z0-9-]+):\ \'?(/.*[^\'])\'?$ ]] || continue
        path=${BASH_REMATCH[2]//\'\'/\'}
        [[ ${BASH_REMATCH[1]} =~ ^(cache|checkpoint|log|tensorboard)$ || ! -e $path ]] || fingerprint "$path"
    done <<<"${settings[$1]}"
}

write_settings() {
    local name tool
    {
        echo "# The variables and the tools' options of this run, by ov3d ${version##* }. It serves as a CONFIG."
        for name in "${VARIABLES[@]}"; do
            # A server's address may hold a secret.
            [[ -z ${!name} || $name =~ ^(OUT|CACHE|DEVICE|LAUNCH|LLM_URL)$ ]] || printf '#   %s=%q\n' "$name" "${!name}"
        done
        for tool in "${CONFIGURED_TOOLS[@]}"; do
            [[ -z ${settings[$tool]} ]] || echo "${settings[$tool]}"
        done
    } | store "$OUT/settings.yaml"
}

generate_rooms() {
    stamp rooms "${settings[scene-synth]}"
    DATA=$OUT/rooms
    if [[ ! -e $DATA/scannetv2_train.txt || $OUT/.work/rooms.stamp -nt $DATA/scannetv2_train.txt ]]; then
        scene-synth --config "$OUT/settings.yaml" -o "$DATA"
    fi
}

# Generated rooms bring their own classes and simulated detections.
adopt_generated() {
    [[ -n $DATA ]] || generate_rooms
    [[ -n $VOCAB$CLASSES$WEIGHTS ]] || VOCAB=$DATA/vocab.yaml
    [[ -n $DETECTIONS ]] || DETECTIONS=$DATA/results.json INDEX=$DATA/index.json
}

# plan_import ROLE SPLIT: lists the split's scans, and names its shards after all that decides their content.
plan_import() {
    local role=$1 key listing count
    local import=(scene-import "$DATA" --config "$OUT/settings.yaml" --dataset "$DATASET" --split "$2"
        ${PROTOCOL:+--protocol "$PROTOCOL"} ${CAPTURE:+--capture "$CAPTURE"} ${INDEX:+--index "$INDEX"})
    listing=$("${import[@]}" --digest) # of the inputs; then the scans' names
    echo "${listing#*$'\n'}" >"$OUT/.work/$role.scans"
    count=$(wc -l <"$OUT/.work/$role.scans")
    key=$(printf '%s\n' "$version" "$DATASET" "$PROTOCOL" "$listing" "$(settings_of scene-import)" | digest)
    stamp "$role" "$key"
    plan+=("${role}_key := $key" "${role}_shards := $(seq -s ' ' 0 $(((count - 1) / scans_per_shard)))")
}

# ScanNet's rescans of one room count as the same.
check_overlap() {
    local shared room='s/^\(scene[0-9]\{4\}\)_[0-9][0-9]$/\1/'
    shared=$(comm -12 <(sed "$room" "$OUT/.work/main.scans" | sort -u) <(sed "$room" "$OUT/.work/eval.scans" | sort -u))
    [[ -z $shared ]] || fail "SPLIT=$SPLIT and EVAL_SPLIT=$EVAL_SPLIT overlap: both hold ${shared%%$'\n'*}"
}

write_vocabulary() {
    if [[ -n $CLASSES ]]; then
        tr ',;' '\n' <<<"$CLASSES" | sed -E "s/^\s+|\s+\$//g; /^\$/d; s/'/''/g; s/.*/- '&'/" | store "$OUT/.work/classes.yaml"
        VOCAB=$OUT/.work/classes.yaml
    fi
    stamp vocab "$([[ -z $VOCAB ]] || digest <"$VOCAB")" "$(digest <<<"$LLM_URL")" "$LLM_MODEL" \
        "$(grep -E '^ +regenerate:' <<<"${settings[llm-hier]}")"
    stamp classes "$(settings_of llm-hier)"
}

write_stamps() {
    stamp truth "$(fingerprint "$TRUTH")"
    stamp base "$ANNOTATION"
    if [[ -n $DETECTIONS ]]; then
        stamp detections "$(settings_of ov2d-import)" "$(fingerprint "$DETECTIONS" "$INDEX")"
    else
        stamp detections "$(settings_of ov2d-detect)"
    fi
    stamp lifted "$(settings_of backproject)"
    stamp agnostic "$(settings_of train3d | grep -vE '^ +loss:')"
    stamp proposals "$(settings_of cagnostic3d)" "$(fingerprint "$PROPOSALS")"
    stamp named "$(settings_of ov2d-detect)"
    stamp matched "$(settings_of hungarian-match)"
    stamp labels "$(fingerprint "$LABELS")"
    stamp model "$(settings_of train3d)"
    ! wants 'train|eval' || stamp final "$ROUNDS" "$NEW_NAMES"
    stamp held-out "$(settings_of detect3d)"
    stamp predictions "$(settings_of detect3d)" "$(fingerprint "$WEIGHTS")" "${VOCAB:+own classes}"
    stamp frames "$(settings_of scene-export)"
}

write_plan() {
    local plan=() scored=''
    version=$(scene-import --version)
    remember_run
    gather_settings
    write_settings
    write_resources
    [[ $DATASET != synthetic ]] || adopt_generated
    plan_import main "$SPLIT"
    if wants eval; then
        plan_import eval "$EVAL_SPLIT"
        check_overlap
        scored=yes
    fi
    write_vocabulary
    write_stamps
    # The pages of an earlier eval are made too, while its predictions are of these classes.
    [[ -n $WEIGHTS || ! -e $OUT/eval/truth.h5 || ! $OUT/predictions.h5 -nt $OUT/.work/vocab.stamp ]] ||
        plan+=("was_scored := yes")
    # Make sees only which way each choice went, never a user's text.
    plan+=("scored := $scored" "weights := ${WEIGHTS:+yes}" "vocab := ${VOCAB:+yes}" "own_truth := ${TRUTH:+yes}"
        "imported := ${DETECTIONS:+yes}" "proposals := ${PROPOSALS/#\/*/file}" "labels := ${LABELS/#\/*/file}"
        "method := $METHOD" "annotation := $ANNOTATION" "rounds := $ROUNDS" "new_names := $NEW_NAMES")
    [[ $LAUNCH != */launchers/local ]] || plan+=("cores := $(nproc)")
    printf '%s\n' "${plan[@]}" | store "$OUT/.work/plan.mk"
}
