#!/usr/bin/env bats
# The DAG replaces only what it wrote and nobody changed, and an OUT's history does not show in its results.
load common
load dag

# keeps FILE COPY: some file in the OUT has the copy's content, and the messages say where.
keeps() {
    local place
    place=$(sed -n "s|^ov3d: $1 .*; moved to ||p" messages)
    cmp "$place" "$2"
}

@test "a capture, or any other file that ov3d did not write, is not replaced" {
    dag frames
    mv 'out dir/frames' frames
    before=$(snapshot frames)
    refuses 'frames/index.json: ov3d did not write this' ov3d frames DATASET=synthetic DATA="$ROOMS" OUT=.
    rm frames/index.json
    refuses 'frames/images: ov3d did not write this' ov3d frames DATASET=synthetic DATA="$ROOMS" OUT=.
    [ "$(snapshot frames)" = "$(grep -v index.json <<<"$before")" ]
    for file in vocab.yaml settings.yaml labels.h5 model.h5 losses.csv tensorboard shards; do
        mkdir "own-$file" && cd "own-$file"
        case $file in
        vocab.yaml) cp "$ROOMS/vocab.yaml" . && own=VOCAB=$file ;;
        settings.yaml) cp "$QUICK" "$file" && own=CONFIG=$file ;;
        *) echo mine >"$file" && own=SEED=0 ;;
        esac
        refuses "$file: ov3d did not write this" ov3d train DATASET=synthetic DATA="$ROOMS" OUT=. "$own"
        cd ..
    done
    cd own-model.h5
    dag discover OUT=. # which has no need of that name
    [ "$(<model.h5)" = mine ]
}

@test "an edit is used until an earlier stage changes, and is then moved aside" {
    cp -r "$ROOMS" rooms
    dag discover DATA=rooms
    box-cat 'out dir/labels.h5' --top 1 -o 'out dir/labels.h5'
    cp 'out dir/labels.h5' labels.h5
    echo '# a comment' >>rooms/vocab.yaml
    find rooms -type f -exec touch {} +
    dag train DATA=rooms
    [ "$steps" = 'llm-hier scene-import train3d' ]
    cmp labels.h5 'out dir/labels.h5'
    sed -i s/sofa/couch/ 'out dir/vocab.yaml'
    cp 'out dir/vocab.yaml' vocab.yaml
    rm -r rooms
    dag_bare view report
    [ -z "$steps" ]
    grep 'labels.h5 is shown as it is' messages
    dag discover VOCAB='out dir/vocab.yaml'
    cmp vocab.yaml 'out dir/vocab.yaml'
    keeps labels.h5 labels.h5
    dag discover CLASSES=sofa
    keeps vocab.yaml vocab.yaml
}

@test "a trained model is moved aside with its losses, and comes back if the new training fails" {
    dag train
    cp -r 'out dir' first
    echo 'train3d: {epochs: -1}' >wrong.yaml
    run -2 ov3d train DATASET=synthetic DATA="$ROOMS" CONFIG=wrong.yaml OUT='out dir'
    diff -r first 'out dir'
    scene-synth -q -o other --rooms 3 --frames 2 --width 64 --seed 1
    dag train DATA=other
    keeps model.h5 first/model.h5
    keeps losses.csv first/losses.csv
}

@test "a refused run changes nothing" {
    dag train
    before=$(snapshot 'out dir')
    echo '[{name: sofa, size: big}]' >broken.yaml
    echo 'scene-view: {no-such: 1}' >config.yaml
    echo nowhere >split.txt
    for wrong in SPLIT=nowhere SPLIT=split.txt VOCAB=broken.yaml CONFIG=config.yaml CONFIG=broken.yaml TRUTH=broken.yaml; do
        run -2 ov3d train DATASET=synthetic DATA="$ROOMS" CONFIG="$QUICK" OUT='out dir' SEED=1 "$wrong"
        [ "$(snapshot 'out dir')" = "$before" ]
    done
}

@test "other goals, named defaults, threads, and moved inputs or outputs redo nothing" {
    cp -r "$ROOMS" rooms
    dag train DATA=rooms SEED=1
    dag discover DATA=rooms
    mv rooms moved
    cp -r 'out dir' copy
    printf '%s\n' 'train3d: {width: 8, threads: 1, epochs: 1.0, loss: lgha, balance: 0.50, preset: sparse}' \
        'backproject: {method: default}' 'hungarian-match: {min-iou: 0.1}' >same.yaml
    dag train DATA=moved SEED=1 OUT=copy CONFIG=same.yaml METHOD=default ROUNDS=1 DEVICE=cpu CACHE=cache
    run -1 grep '^+' messages
    dag train
    dag -q train SEED=0
}

@test "settings.yaml repeats its run" {
    dag train METHOD=paper SEED=3 ANNOTATION=none CLASSES='sofa, desk, chair' OUT=first
    ov3d train CONFIG=first/settings.yaml OUT=second
    cmp {first,second}/model.h5
    dag train CONFIG=first/settings.yaml OUT=first
    [ -z "$steps" ]
}

@test "no page shows an earlier detector" {
    dag eval report view
    [ -s 'out dir/eval/report.html' ]
    dag train SEED=1
    dag_bare report view
    [[ ! -e 'out dir/eval/report.html' && ! -e 'out dir/eval/view.html' && -z $steps ]]
    grep 'the target eval renews it' messages
    dag report eval SEED=1
    dag eval report SEED=1 OUT=fresh
    cmp {'out dir',fresh}/eval/report.html
    cmp {'out dir',fresh}/report.html
}

@test "an OUT of 0.2.0 is shown as it is, and taken over with nothing lost" {
    tar -xf "$ROOT/tests/stored/v1/out.tar.gz"
    cp -r out old
    ov3d view report OUT=out 2>messages
    [[ -z $(tools_in messages) && -s out/view.html && -s out/report.html ]]
    dag train OUT=out
    dag train OUT=fresh
    cmp {out,fresh}/model.h5
    for file in scenes.h5 labels.h5 vocab.yaml settings.yaml; do cmp "old/$file" out/kept/*/"$file"; done
    cmp <(scene-cat old/scenes.h5) <(scene-cat out/kept/*/scenes.h5)
}
