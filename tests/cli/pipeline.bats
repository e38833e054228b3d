#!/usr/bin/env bats
# The DAG, on a few small generated rooms.
load common

setup_file() {
    export ROOMS="$BATS_FILE_TMPDIR/my \$rooms 'x'"
    scene-synth -q -o "$ROOMS" --rooms 5 --frames 4 --width 96
    printf 'train3d: {epochs: 1, width: 8}\n' >"$BATS_FILE_TMPDIR/quick.yaml"
}

# Runs the DAG, and leaves in $steps the tools of the steps that it ran.
dag() {
    ov3d DATASET=synthetic DATA="$ROOMS" CONFIG="$BATS_FILE_TMPDIR/quick.yaml" OUT='out dir' "$@" 2>messages >scores ||
        { cat messages && false; }
    steps=$(sed -n 's/^+ \([a-z0-9-]*\) .*/\1/p' messages | sort -u | xargs)
    echo "ran: $steps"
}

@test "every stage runs, and then only what a change touches" {
    dag discover eval
    [ "$steps" = "backproject cagnostic3d detect3d hungarian-match llm-hier ov2d-import scene-import train3d" ]
    [ "$(grep -c 'generated rooms' scores)" = 2 ]
    for file in scenes truth base classes detections lifted proposals labels model predictions; do
        [ -s "out dir/$file.h5" ]
    done
    dag eval
    [ -z "$steps" ]
    dag eval SEED=1
    [ "$steps" = "detect3d train3d" ]
    ov3d view report OUT='out dir' 2>messages
    run -1 grep '^+' messages
    ls 'out dir'/{,eval/}{view,report}.html
    dag discover METHOD=2d
    [ "$steps" = "backproject hungarian-match" ]
    ov3d view report OUT='out dir' 2>messages
    run -1 grep '^+' messages
    grep -q eval/report.html messages
    cp "$ROOMS/results.json" .
    dag discover METHOD=2d DETECTIONS=results.json INDEX="$ROOMS/index.json"
    [ "$steps" = "backproject hungarian-match ov2d-import" ]
    dag detect WEIGHTS='out dir/model.h5' OUT=new
    [ "$steps" = "detect3d scene-import" ]
}

@test "novel truth reaches neither labels nor the model" {
    cp -r "$ROOMS" moved
    box-cat moved/boxes.csv --vocab moved/vocab.yaml --truth --only base >base.csv
    box-cat moved/boxes.csv --vocab moved/vocab.yaml --truth --only novel |
        awk -F, -v OFS=, 'NR == 1 { print } NR % 2 == 0 && $2 { $6 *= 2; print }' >novel.csv
    box-cat base.csv novel.csv -o moved/boxes.csv
    dag train OUT=one
    dag train OUT=two DATA=moved
    run -1 cmp -s <(box-cat one/truth.h5) <(box-cat two/truth.h5)
    cmp <(box-cat one/labels.h5) <(box-cat two/labels.h5)
    cmp one/model.h5 two/model.h5
}

@test "shards, jobs and a shared cache change nothing" {
    scene-synth -q -o many --rooms 18 --frames 2 --width 64
    dag discover DATA=many SPLIT=all OUT=one CACHE=cache
    dag -j3 discover DATA=many SPLIT=all OUT=two CACHE=cache
    [[ $steps != *scene-import* ]]
    cmp one/labels.h5 two/labels.h5
    rm -r cache
    [ "$(scene-cat two/scenes.h5 | wc -l)" = 19 ]
    backproject -q two/scenes.h5 two/detections.h5 --base two/base.h5 --vocab two/vocab.yaml -o - |
        hungarian-match -q - two/proposals.h5 --scenes two/scenes.h5 --base two/base.h5 --vocab two/vocab.yaml -o - |
        box-cat - | cmp - <(box-cat one/labels.h5)
}

@test "steps side by side never have more threads than there are cores" {
    mkdir launchers # the cores are shared only for a launcher of this name
    cat >launchers/local <<'END'
#!/bin/bash
threads=$(nproc)
[[ $* =~ --threads\ ([0-9]+) ]] && threads=${BASH_REMATCH[1]}
echo "$threads $2" >>threads
"${@:2}" --threads 1 || exit
echo "-$threads $2" >>threads
END
    chmod +x launchers/local
    OMP_NUM_THREADS=8 dag -j8 eval LAUNCH=launchers/local
    [ "$(awk '(now += $1) > most { most = now } END { print most }' 'out dir/threads')" = 8 ]
    grep -x '8 backproject' 'out dir/threads' # a lone shard has them all
}

@test "through make, paths and names stay text" {
    # shellcheck disable=SC2016
    local names='chair, $(shell touch gotcha) `touch gotcha`, it'"'"'s <b>'
    make -s -C "$ROOT" discover DATASET=synthetic DATA="$ROOMS" OUT="$PWD/a \$b" CLASSES="$names" BUILD="${OV3D_BUILD#"$ROOT"/}"
    h5dump -d classes "a \$b/labels.h5" | grep -F "\$(shell touch gotcha) \`touch gotcha\`"
    [ -z "$(find . "$ROOT" -maxdepth 2 -name gotcha)" ]
}

@test "two runs on one OUT take turns" {
    ov3d discover DATASET=synthetic DATA="$ROOMS" OUT=out >first 2>first.log &
    ov3d discover DATASET=synthetic DATA="$ROOMS" OUT=out >second 2>second.log
    wait $!
    cmp first second
    [ "$(cat first.log second.log | grep -c '^+ cagnostic3d')" = 1 ]
}

@test "proposals from scratch or a file, and labels from a file" {
    dag discover PROPOSALS=scratch METHOD=paper
    [[ $steps == *train3d* ]]
    dag discover PROPOSALS="$ROOMS/boxes.csv" METHOD=paper
    [ "$steps" = "cagnostic3d hungarian-match" ]
    dag train LABELS="$ROOMS/boxes.csv" OUT=given
    [ "$steps" = "llm-hier scene-import train3d" ]
}

@test "a second round revises the labels, and novel truth does not reach it" {
    dag discover train ROUNDS=2
    [ "$(grep -c '^+ train3d' messages)" = 3 ]
    grep '^+ train3d .*--novel revised.h5 .*-o model.h5' messages
    cmp <(box-cat 'out dir/held-out.h5' | cut -d, -f1 | sort -u) <(box-cat 'out dir/labels.h5' | cut -d, -f1 | sort -u)
    run -1 grep -E '^\+ (train3d|detect3d|hungarian-match|backproject) .*truth' messages
    dag discover
    dag train ROUNDS=2
    [ -z "$steps" ]
    dag train
    [ "$(grep -c '^+ train3d .*--novel labels.h5' messages)" = 1 ]
}

@test "NEW_NAMES teaches things, and repeats nothing else" {
    tiny_owl_run
    ov3d -s train "${WITH_OWL[@]}" OUT=out 2>/dev/null
    run -1 h5dump -H -d prototypes out/model.h5
    ov3d train "${WITH_OWL[@]}" OUT=out NEW_NAMES=yes 2>messages
    [ "$(sed -n 's/^+ \([a-z0-9-]*\) .*/\1/p' messages | xargs)" = "ov2d-detect backproject hungarian-match train3d" ]
    h5dump -H -d prototypes out/model.h5
    ov3d train "${WITH_OWL[@]}" OUT=out NEW_NAMES=yes 2>messages
    run -1 grep '^+' messages
}

@test "names in CLASSES are only names, and scans without truth get no report" {
    grep -v ,chair, "$ROOMS/boxes.csv" >truth.csv
    dag view report TRUTH=truth.csv CLASSES="#1 chair, category; tv: big,, [x], chair"
    [ "$(h5dump -d classes 'out dir/labels.h5' | grep -oE '"(#1 chair|category|tv: big|\[x\])"' | wc -l)" = 4 ]
    grep 'no report on labels.h5' messages
    [[ -s 'out dir/view.html' && ! -e 'out dir/report.html' ]]
}

@test "mistakes get one line before any work" {
    refuses 'DATASET: expected one of' ov3d discover DATASET=kitti
    refuses 'DATA=nowhere: no such' ov3d discover DATASET=scannet DATA=nowhere
    refuses 'no variable METHDO' ov3d discover DATASET=synthetic METHDO=paper
    refuses 'name the classes' ov3d discover DATASET=custom DATA=.
    refuses 'needs WEIGHTS' ov3d detect DATASET=custom DATA=.
    mkdir out
    refuses 'overlap: both hold' ov3d eval DATASET=synthetic DATA="$ROOMS" SPLIT=all OUT=out
}

@test "reproduce prints each row's mean and spread over seeds" {
    dag reproduce TABLE=5 SEEDS='0 1' ANNOTATION=none OUT=table
    expected=$(awk '$1 == "mean" { x[++n] = $(NF - 1) }
        END { printf "%.1f ± %.1f", (x[1] + x[2]) / 2, sqrt((x[1] - x[2]) ^ 2 / 2) }' table/*/seed?/detector.txt)
    grep -Fx "| The shipped table | $expected |" scores
    grep -Fx '| LLM_MODEL (needs LLM_MODEL) | not run |' scores
    [ "$(box-cat table/the-shipped-table/seed0/base.h5 | wc -l)" = 1 ]
}

@test "exported frames come back as detections, and a new export keeps other files" {
    dag frames
    echo '[{"image_id": 1, "category_id": 1, "score": 0.5, "bbox": [20, 20, 40, 40]}]' >'out dir/frames/results.json'
    dag discover frames DETECTIONS='out dir/frames/results.json' INDEX="$(cp 'out dir/frames/index.json' . && echo index.json)"
    grep -q '^ov2d-import: 1 detections in 16 of 16 frames' messages
    [[ $steps == *scene-export* && -s 'out dir/frames/results.json' ]]
}

@test "eval without truth to score stops before training" {
    echo '[{name: chair, truth: [throne]}]' >vocab.yaml
    cp -r "$ROOMS" rooms
    sed -i 's/,chair,/,seat,/' rooms/boxes.csv
    run -2 ov3d eval DATASET=synthetic DATA=rooms VOCAB=vocab.yaml OUT=out
    [[ $output == *'EVAL_SPLIT=val has no truth'* && $output != *'+ train3d'* ]]
}

@test "a server's address is in no file that others can read" {
    # A dry run records the variables, and asks no server.
    dag -n frames LLM_URL=http://user:sesame@127.0.0.1/v1 LLM_MODEL=unasked
    [ "$(grep -rlZ sesame 'out dir' | xargs -0 stat -c %a)" = 600 ]
}
