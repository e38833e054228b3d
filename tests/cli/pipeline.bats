#!/usr/bin/env bats
# The DAG, on a few small generated rooms.
load common
load dag

@test "every stage runs, and then only what a change touches" {
    dag discover eval
    [ "$steps" = "backproject cagnostic3d detect3d hungarian-match llm-hier ov2d-import scene-import train3d" ]
    [ "$(grep -c 'generated rooms' scores)" = 2 ]
    cat 'out dir'/{labels,detector}.txt | cmp - scores
    for file in scenes truth base classes detections lifted proposals labels model predictions; do
        [ -s "out dir/$file.h5" ]
    done
    dag eval
    [ -z "$steps" ]
    dag eval SEED=1
    [ "$steps" = "detect3d train3d" ]
    dag_bare view report
    [ -z "$steps" ]
    ls 'out dir'/{,eval/}{view,report}.html
    dag discover METHOD=2d
    [ "$steps" = "backproject hungarian-match" ]
    dag_bare view report
    [ -z "$steps" ]
    sed -E 's/"score": ?0\.9/"score": 0.8/g' "$ROOMS/results.json" >results.json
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

@test "shards side by side share the cores, and the joined file names the command that made it" {
    scene-synth -q -o many --rooms 34 --frames 1 --width 48
    OMP_NUM_THREADS=8 dag -j2 discover DATA=many SPLIT=all OUT=out
    [ "$(grep -c '^+ hungarian-match lifted.h5 .* --shard [0-2]/3 .* --threads 4$' messages)" = 3 ]
    [ -z "$(ls out/.work/parts)" ]
    command=$(h5dump -w 0 -a command out/labels.h5 | sed -n 's/.*(0): "\(.*\)"/\1/p')
    [[ $command == 'hungarian-match lifted.h5 proposals.h5 '* ]]
    (cd out && $command -o - | box-cat -) | cmp - <(box-cat out/labels.h5)
}

@test "a launcher gets each job with its resources, and a failed run goes on from its finished shards" {
    scene-synth -q -o many --rooms 34 --frames 1 --width 48
    echo 'resources: {cagnostic3d: {mem: 1G}}' >config.yaml
    cat >launcher <<'END'
#!/bin/bash
echo "$1 $2 $RESOURCES" >>../jobs
[[ $* != *cagnostic3d*2/3* || -e ../mended ]] && exec "${@:2}"
END
    chmod +x launcher
    run -2 ov3d discover DATASET=synthetic DATA=many SPLIT=all CONFIG=config.yaml LAUNCH=launcher OUT=out
    grep -x 'logs/proposals.h5-1.log cagnostic3d --mem=1G' jobs
    touch mended
    dag discover DATA=many SPLIT=all OUT=out
    [ "$(grep -c '^+ cagnostic3d' messages) $steps" = '1 cagnostic3d hungarian-match' ]
}

@test "make -n prints commands that give the same files when pasted, and -n and -q write nothing" {
    local variables=(DATASET=synthetic DATA="$ROOMS" CONFIG="$QUICK" OUT="$PWD/o \$t" ROUNDS=2 BUILD="${OV3D_BUILD#"$ROOT"/}")
    make -s -C "$ROOT" -n eval report "${variables[@]}" >plan
    run -1 make -s -C "$ROOT" -q eval "${variables[@]}"
    [ "$(ls)" = plan ]
    sh -e plan >pasted
    dag eval report ROUNDS=2 OUT=out
    cmp pasted scores
    for file in labels.h5 model.h5 eval/report.html; do cmp "o \$t/$file" "out/$file"; done
    before=$(snapshot out)
    make -s -C "$ROOT" -q eval report "${variables[@]}" OUT="$PWD/out"
    run -1 make -s -C "$ROOT" -q eval "${variables[@]}" OUT="$PWD/out" SEED=1
    dag -n train METHOD=paper OUT=out
    [[ $(snapshot out) == "$before" && $(<scores) == *'mv model.h5 kept/1'* && $(<scores) != *cagnostic3d* ]]
}

@test "any file of OUT is a target" {
    dag proposals.h5
    [ "$steps" = 'cagnostic3d scene-import' ]
    make -s -C "$ROOT" "$PWD/out/lifted.h5" DATASET=synthetic DATA="$ROOMS" OUT="$PWD/out" BUILD="${OV3D_BUILD#"$ROOT"/}"
    [[ -s out/lifted.h5 && ! -e out/labels.h5 ]]
    ov3d labels.h5 OUT=out
    [ -s out/labels.h5 ]
}

@test "the manual's own rules add a stage and replace one" {
    sed -n '/^# my.mk/,/^```/p' "$ROOT/docs/make.md" | sed '$d' >my.mk
    dag sofas.csv RULES=my.mk CLASSES='sofa, desk'
    run -1 grep -i warning messages
    cmp 'out dir/sofas.csv' <(box-cat 'out dir/labels.h5' --class sofa --min-score 0.5)
    cmp <(box-cat 'out dir/proposals.h5') <(cagnostic3d -q 'out dir/scenes.h5' --max-boxes 20 -o - | box-cat - --nms 0.5)
    dag -q sofas.csv RULES=my.mk CLASSES='sofa, desk'
    dag -q sofas.csv RULES=my.mk CLASSES='sofa . desk .'
    sed -i 's/--max-boxes 20/--max-boxes 2/' my.mk
    dag sofas.csv RULES=my.mk CLASSES='sofa, desk'
    [ "$steps" = 'cagnostic3d hungarian-match' ]
}

@test "options belong to a stage" {
    echo 'train3d: {epochs: 1, width: 8, agnostic.h5: {epochs: 2}}' >config.yaml
    dag -n train PROPOSALS=scratch LOSS=plain CONFIG=config.yaml
    grep -E '^train3d --width=8 --epochs=2 --batch=1 .* --agnostic' scores
    grep -E '^train3d --width=8 --loss=plain --epochs=1 .* -o model.h5' scores
    sed -i s/agnostic/agnostik/ config.yaml
    refuses "expected the target of a stage, found 'agnostik.h5'" ov3d train DATASET=synthetic CONFIG=config.yaml
}

@test "only OV3D_ variables come from the environment" {
    mkdir mine
    SEED=x SPLIT=nowhere DATA=nowhere MODEL=gpt-4o BUILD=$PWD/mine OV3D_METHOD=2d make -s -C "$ROOT" -n discover clean \
        DATASET=synthetic OUT="$PWD/out" >plan
    grep -e '--method=2d' plan
    grep -x 'rm -rf build' plan
}

@test "through make, paths and names stay text" {
    # shellcheck disable=SC2016
    local names='chair, $(shell touch gotcha) `touch gotcha`, it'"'"'s <b>'
    (cd "$ROOT" && make discover DATASET=synthetic DATA="$ROOMS" OUT="$OLDPWD/a \$b" CLASSES="$names" BUILD="${OV3D_BUILD#"$ROOT"/}")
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

@test "proposals from scratch, a model or a file, and labels from a file" {
    dag discover PROPOSALS=scratch METHOD=paper
    [[ $steps == *train3d* ]]
    cp 'out dir/agnostic.h5' mine.h5
    dag proposals.h5 PROPOSALS=mine.h5 OUT=mine
    cmp <(box-cat 'out dir/proposals.h5') <(box-cat mine/proposals.h5)
    dag discover PROPOSALS="$ROOMS/boxes.csv" METHOD=paper
    [ "$steps" = "cagnostic3d hungarian-match" ]
    dag train LABELS="$ROOMS/boxes.csv" OUT=given
    [ "$steps" = "llm-hier scene-import train3d" ]
}

@test "VALIDATION holds scenes out of training, and logs their AP" {
    dag train report VALIDATION=2
    grep '^train3d: 2 scenes with' messages
    [ "$(grep -c 'validation AP25 after step' messages)" = 2 ]
    grep -q val_ap25_novel 'out dir/losses.csv' 'out dir/report.html'
    refuses 'VALIDATION: expected' ov3d train DATASET=synthetic VALIDATION=1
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

@test "SAM and SigLIP run with the built-in detector or when asked for, and a new word repeats neither" {
    made() { sed -n 's/^+ ov2d-[a-z]* .* -o //p' messages | sort | xargs; }
    tiny_owl_run
    dag_bare discover "${WITH_OWL[@]}" VOCAB= CLASSES=chair
    [ "$(made)" = "detections.h5 embedded.h5 masks.h5 named.h5" ]
    [ "$(tail -n 1 messages)" = "$(box-cat 'out dir/objects.h5' --inventory)" ]
    dag_bare discover "${WITH_OWL[@]}" VOCAB=
    [ "$(made)" = "detections.h5 named.h5" ]
    grep -q -- '--unlisted' messages
    h5dump -d classes 'out dir/labels.h5' | grep -q '"workbench"'
    HF_HUB_OFFLINE=1 ov2d-detect --fetch --config tiny.yaml
    rm -r sam
    refuses 'sam' env HF_HUB_OFFLINE=1 ov2d-detect --fetch --config tiny.yaml
    rm -r siglip
    dag_bare discover "${WITH_OWL[@]}" MASKS=none NAMING=none
    [ "$(made)" = detections.h5 ]
    tiny_sam
    dag discover CONFIG=tiny.yaml DATA=rooms MASKS=sam PROPOSALS=geometry OUT=imported
    [ "$(made)" = "detections.h5 imported.h5" ]
    grep -q -- '--segment imported.h5' messages
}

@test "NEW_NAMES teaches things, and repeats nothing else" {
    tiny_owl_run
    ov3d -s train "${WITH_OWL[@]}" OUT=out 2>/dev/null
    run -1 h5dump -H -d prototypes out/model.h5
    ov3d train "${WITH_OWL[@]}" OUT=out NEW_NAMES=yes 2>messages
    [ "$(tools_in messages)" = train3d ]
    h5dump -H -d prototypes -a prototype_encoder out/model.h5
    ov3d train "${WITH_OWL[@]}" OUT=out NEW_NAMES=yes 2>messages
    run -1 grep '^+' messages
    ov3d train "${WITH_OWL[@]}" OUT=out NEW_NAMES=yes NAMING=none 2>messages
    grep -q -- '--things things.h5 --regions regions.h5' messages
    h5dump -H -d prototypes out/model.h5
}

@test "names in CLASSES are only names, and scans without truth get no report" {
    grep -v ,chair, "$ROOMS/boxes.csv" >truth.csv
    dag view report TRUTH=truth.csv CLASSES="#1 chair, category; tv: big,, [x], chair"
    [ "$(h5dump -d classes 'out dir/labels.h5' | grep -oE '"(#1 chair|category|tv: big|\[x\])"' | wc -l)" = 4 ]
    grep 'not scored' messages
    [[ -s 'out dir/view.html' && ! -e 'out dir/report.html' ]]
}

@test "mistakes get one line before any work" {
    refuses 'DATASET: expected one of' ov3d discover DATASET=kitti
    refuses 'DATA=nowhere: no such' ov3d discover DATASET=scannet DATA=nowhere
    refuses 'no variable METHDO' ov3d discover DATASET=synthetic METHDO=paper
    refuses 'PROPOSALS=masks cannot' ov3d discover DATASET=synthetic PROPOSALS=masks MASKS=none
    refuses 'needs WEIGHTS' ov3d detect DATASET=custom DATA=.
    refuses "expected a target or VARIABLE=VALUE, found 'discovr'" ov3d discovr DATASET=synthetic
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
    [[ $output == *'EVAL_SPLIT=val has no ground truth'* && $output != *'+ train3d'* ]]
}

@test "a server's address reaches no file and no message" {
    run -2 ov3d discover DATASET=synthetic DATA="$ROOMS" CLASSES=zorb OUT=out LLM_URL='ftp://user:sesame@/v1?key=sesame' LLM_MODEL=m
    [[ $output != *sesame* ]]
    dag discover OUT=out LLM_URL='http://user:sesame@127.0.0.1/v1' LLM_MODEL=unasked HIERARCHY=table
    run -1 grep -r sesame out
}

@test "finding nothing, and having nothing to score, are no failures" {
    dag discover
    dag discover CLASSES=elephant
    [ "$(box-cat 'out dir/labels.h5' | tail -n +2 | grep -c '[^,]$')" = 0 ]
    # The only annotated scan has a mesh and no frames.
    first=$(head -n 1 "$ROOMS/scannetv2_train.txt")
    grep -E "^(scene,|$first)" "$ROOMS/boxes.csv" >truth.csv
    cp -r "$ROOMS" rooms
    scene-view 'out dir/scenes.h5' --scene "$first" -o "rooms/scans/$first/${first}_vh_clean_2.ply"
    rm rooms/scans/"$first/$first.sens"
    dag discover report TRUTH=truth.csv DATA=rooms
    [[ ! -s scores && ! -e 'out dir/report.html' ]]
    grep 'not scored' messages
}
