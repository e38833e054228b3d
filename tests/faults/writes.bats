#!/usr/bin/env bats
# Each tool's writes, syncs and renames fail in turn (strace injects that), and its disk fills up. Every time
# there must be one line, the old outputs, and no other file.
load ../cli/common

setup_file() {
    export IN=$BATS_FILE_TMPDIR
    cd "$IN" || return
    mkdir eval
    scene-synth -q --config "$ROOT/tests/tiny.yaml" -o rooms
    cp rooms/vocab.yaml .
    scene-import -q rooms --split train --index rooms/index.json --truth truth.h5 -o scenes.h5
    scene-import -q rooms --split val --truth eval/truth.h5 -o eval/scenes.h5
    ov2d-import -q scenes.h5 rooms/results.json --index rooms/index.json -o detections.h5
    backproject -q scenes.h5 detections.h5 -o lifted.h5
    cagnostic3d -q scenes.h5 -o proposals.h5
    hungarian-match -q lifted.h5 proposals.h5 -o labels.h5
    train3d -q scenes.h5 --base truth.h5 --agnostic --config "$ROOT/tests/tiny.yaml" -o model.h5
}

# Every argument out/NAME.EXTENSION is an output that is there already, and so are other generated rooms.
put_old_outputs() {
    local argument
    find out -mindepth 1 -delete
    for argument; do
        [[ $argument != out/*.* ]] || echo old >"$argument"
    done
    [[ $1 != scene-synth ]] || scene-synth -q --rooms 3 --frames 1 --width 32 --seed 1 -o out/rooms
}

contents() { (cd out && find . | sort && find . -type f -exec sha256sum {} + | sort); }

# judge FAULT STATUS CAUSE: a tool that reports success must have written it all.
judge() {
    if (($2 == 0)); then
        contents | cmp -s - new && return
    else
        [[ $2 == 1 && $(wc -l <message) == 1 && $(<message) =~ out.*:\ ($3) ]] &&
            contents | cmp -s - old && return
    fi
    echo "$1: status $2: $(<message)"
    contents | diff old -
    false
}

fail_each_call() {
    local calls=write,pwrite64,writev,ftruncate,fsync,rename,renameat,renameat2,mkdir,mkdirat call n status
    strace -y -qq -o trace -e "trace=$calls" "$@"
    contents >new
    awk -F'(' '{ n[$1]++ } $2 ~ /^[0-9]+<[^>]*\/out\// || $1 ~ /^(rename|mkdir)/ { print $1, n[$1] }' trace >faults
    [ -s faults ]
    while read -r call n; do
        put_old_outputs "$@"
        status=0
        strace -qq -o /dev/null -e "trace=$call" -e "inject=$call:error=ENOSPC:when=$n" "$@" 2>message </dev/null || status=$?
        judge "$call number $n" "$status" 'No space left|Input/output error' || return
    done <faults
}

# In a mount namespace, out/ becomes a disk with no room for the result, and then with a little more each time.
fill_disk() {
    local kb needed status
    needed=$(du -sk out | cut -f1)
    mount -t tmpfs tmpfs out
    for ((kb = 0; kb < needed; kb += 4 * (needed / 32 + 1))); do
        mount -o remount,size=1g out
        put_old_outputs "$@"
        # Every test has a page in use: a size of 0 would mean no limit.
        echo >out/.page
        mount -o "remount,size=$(($(du -sk out | cut -f1) + kb))k" out
        status=0
        "$@" 2>message || status=$?
        rm out/.page
        judge "$kb kB free" "$status" 'No space left' || return
    done
}

survives() {
    set -- "$@" --quiet --threads 1
    mkdir out
    put_old_outputs "$@"
    contents >old
    fail_each_call "$@"
    put_old_outputs "$@"
    "$@"
    export -f fill_disk put_old_outputs contents judge
    unshare --map-root-user --mount bash -ec 'fill_disk "$@"' - "$@"
    echo "# $(wc -l <faults) calls" >&3
}

@test "scene-import" { survives scene-import "$IN/rooms" --split val --truth out/truth.h5 -o out/scenes.h5; }
@test "scene-cat" { survives scene-cat "$IN/eval/scenes.h5" -o out/scenes.h5; }
@test "scene-export" { survives scene-export "$IN/eval/scenes.h5" -o out/frames; }
# bats test_tags=quick
@test "llm-hier" { survives llm-hier "$IN/vocab.yaml" --encoder none --save out/vocab.yaml -o out/classes.h5; }
@test "ov2d-import" {
    survives ov2d-import "$IN/scenes.h5" "$IN/rooms/results.json" --index "$IN/rooms/index.json" -o out/detections.h5
}
@test "ov2d-detect" {
    tiny_owl
    survives ov2d-detect "$IN/eval/scenes.h5" --vocab "$IN/vocab.yaml" --model owl --regions out/regions.h5 -o out/detections.h5
}
# bats test_tags=quick
@test "scene-synth" { survives scene-synth --rooms 2 --frames 1 --width 32 -o out/rooms; }
@test "backproject" { survives backproject "$IN/scenes.h5" "$IN/detections.h5" -o out/lifted.h5; }
# bats test_tags=quick
@test "cagnostic3d" { survives cagnostic3d "$IN/eval/scenes.h5" -o out/proposals.h5; }
@test "hungarian-match" { survives hungarian-match "$IN/lifted.h5" "$IN/proposals.h5" -o out/labels.h5; }
# bats test_tags=quick
@test "box-cat" { survives box-cat "$IN/proposals.h5" -o out/boxes.csv; }
@test "train3d" {
    survives train3d "$IN/eval/scenes.h5" --base "$IN/eval/truth.h5" --agnostic --epochs 1 --batch 1 --width 8 -o out/model.h5
}
@test "detect3d" { survives detect3d "$IN/model.h5" "$IN/eval/scenes.h5" -o out/predictions.h5; }
@test "eval-report" { survives eval-report "$IN/truth.h5" "$IN/labels.h5" -o out/report.html; }
@test "scene-view, a page" { survives scene-view "$IN/eval/scenes.h5" -o out/view.html; }
@test "scene-view, a picture" { survives scene-view "$IN/eval/scenes.h5" -o out/view.png; }
# bats test_tags=quick
@test "scene-view, a mesh" { survives scene-view "$IN/eval/scenes.h5" -o out/view.ply; }

# bats test_tags=quick
@test "a checkpoint that cannot be written leaves the last one" {
    local train=(train3d "$IN/scenes.h5" --base "$IN/truth.h5" --agnostic --epochs 9 --width 8 -q -o model.h5)
    run -1 "${train[@]}" --stop-after 1
    cp model.h5.checkpoint before
    refuses 'model.h5.checkpoint: File too large' prlimit "--fsize=$(($(wc -c <before) - 1))" "${train[@]}" --stop-after 1
    cmp before model.h5.checkpoint
}

@test "a cache entry that cannot be written leaves no part of itself" {
    tiny_owl
    mkdir cache
    local detect=(ov2d-detect "$IN/eval/scenes.h5" --vocab "$IN/vocab.yaml" --model owl -q --threads 1 --cache cache)
    for call in fsync rename,renameat,renameat2; do
        refuses 'cache/.*: No space left' strace -qq -o /dev/null -e "inject=$call:error=ENOSPC:when=2" "${detect[@]}" -o found.h5
        [ -z "$(find cache -name '.ov3d-partial-*')" ]
    done
    "${detect[@]}" -o resumed.h5
    rm -r cache
    "${detect[@]}" -o fresh.h5
    cmp resumed.h5 fresh.h5
}

# bats test_tags=quick
@test "a full stdout is a failure, and a closed pipe is quiet" {
    for command in 'box-cat labels.h5' 'box-cat labels.h5 -o -' 'eval-ap truth.h5 labels.h5' 'scene-cat scenes.h5' \
        'eval-report truth.h5 labels.h5' 'backproject scenes.h5 detections.h5 -o -'; do
        export TMPDIR=$PWD
        refuses 'No space left' bash -c "cd '$IN' && $command -q >/dev/full"
        run -141 bash -c "cd '$IN' && exec > >(true) && wait \$! && $command -q"
        [[ -z $output && -z $(ls -A) ]]
    done
}

@test "the DAG stops on a full disk, and goes on when there is room" {
    local dag=(ov3d eval DATASET=synthetic CONFIG="$ROOT/tests/tiny.yaml")
    "${dag[@]}" OUT=roomy
    mkdir out
    # shellcheck disable=SC2016
    unshare --map-root-user --mount bash -ec '
        mount -t tmpfs tmpfs out
        for kb in 4 8 24 200 800 1600 2400 3200; do
            mount -o "remount,size=${kb}k" out
            if "$@" 2>messages; then exit 1; fi
            grep -E "No space left on device|is the disk full" messages || { cat messages && exit 1; }
            [ -z "$(find out -name ".ov3d-partial-*" | tee /dev/stderr)" ]
        done
        mount -o remount,size=1g out
        "$@"
        cmp out/predictions.h5 roomy/predictions.h5' - "${dag[@]}" OUT=out
}
