#!/usr/bin/env bats
# No tool writes over one of its inputs, and train3d over no other run's checkpoint.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$ROOT"/tests/stored/v1/*.h5 .
    gzip -dc "$ROOT/tests/stored/v1/sparse.h5.gz" >model.h5
    TRAIN=(train3d scenes.h5 --base boxes.h5 --agnostic --device cpu --threads 1 --width 8 --batch 1 --epochs 4)
}

contents() { find . -type f -exec cksum {} + | sort; }

# keeps PATTERN COMMAND...: the command is refused, and changes no file.
keeps() {
    local before
    before=$(contents)
    refuses "$@" -q
    [ "$(contents)" = "$before" ]
}

# keeps_each COMMAND...: with each file that the command names as its -o.
keeps_each() {
    local argument
    for argument; do
        [ ! -f "$argument" ] || keeps "-o ./$argument would overwrite the input $argument" "$@" -o "./$argument"
    done
}

@test "no file that a command names can be its output" {
    echo 'novel: [chair]' >vocab.yaml
    echo '{}' | tee config.yaml >index.json
    echo step,loss >losses.csv
    scene-view -q scenes.h5 -o room.ply
    keeps_each scene-import room.ply --boxes boxes.h5 --index index.json --config config.yaml
    keeps_each scene-cat scenes.h5
    keeps_each scene-cat --index scenes.h5
    keeps_each scene-export scenes.h5 --vocab vocab.yaml
    keeps_each scene-synth --config config.yaml
    keeps_each scene-view scenes.h5 labels.h5 --truth boxes.h5 --detections detections.h5
    keeps_each box-edit scenes.h5 labels.h5 losses.csv
    keeps_each llm-hier vocab.yaml --encoder none
    keeps_each ov2d-detect scenes.h5 --vocab vocab.yaml --model . --name boxes.h5
    keeps_each ov2d-import scenes.h5 detections.h5 --vocab vocab.yaml
    keeps_each backproject scenes.h5 detections.h5 --priors priors.h5
    keeps_each cagnostic3d scenes.h5 --import boxes.h5
    keeps_each hungarian-match labels.h5 boxes.h5 --scenes scenes.h5
    keeps_each "${TRAIN[@]}" --init model.h5
    keeps_each detect3d model.h5 scenes.h5 --classes classes.h5
    keeps_each eval-report boxes.h5 labels.h5 --log losses.csv
    keeps 'would overwrite the input scenes.h5' box-cat boxes.h5 --scenes scenes.h5 -o scenes.h5
}

@test "links, stdin, an index's shards and a folder's files are inputs too" {
    ln -s scenes.h5 soft.h5
    ln scenes.h5 hard.h5
    ln -s . here
    for name in soft.h5 hard.h5 here/scenes.h5 "$PWD/scenes.h5"; do
        keeps 'would overwrite the input scenes.h5' cagnostic3d scenes.h5 -o "$name"
    done
    # shellcheck disable=SC2094
    keeps 'would overwrite the input on stdin' cagnostic3d - -o scenes.h5 <scenes.h5
    keeps 'would overwrite the input .*/scenes.h5' cagnostic3d index.h5 -o scenes.h5
    keeps 'would overwrite the input .*/scenes.h5' scene-cat index.h5 --scene none -o scenes.h5
    tiny_owl
    for file in owl/*; do
        keeps "would overwrite the input .*$file|$file: cannot write" llm-hier classes.h5 --encoder owl -o "$file"
    done
    # A scan that cannot be read is skipped with a warning, which must not let the import go on to replace it.
    scene-synth -q -o rooms --rooms 2 --frames 1 --width 32
    before=$(contents)
    run -2 scene-import -q rooms -o rooms/scans/scene0001_00/scene0001_00.sens
    [[ ${lines[-1]} == *'scene0001_00.sens would overwrite'* && $(contents) == "$before" ]]
}

@test "the same holds for a tool's other outputs, and no two are one file" {
    scene-view -q scenes.h5 -o room.ply
    keeps '--truth room.ply would overwrite' scene-import room.ply --truth room.ply -o new.h5
    keeps '--save classes.h5 would overwrite' llm-hier classes.h5 --encoder none --save classes.h5 -o new.h5
    keeps '--regions scenes.h5 would overwrite' ov2d-detect scenes.h5 --vocab classes.h5 --model . --regions scenes.h5 -o new.h5
    keeps '--log boxes.h5 would overwrite' "${TRAIN[@]}" --log boxes.h5 -o new.h5
    keeps 'boxes.h5: expected .*checkpoint' "${TRAIN[@]}" --checkpoint boxes.h5 -o new.h5

    ln -s . here
    keeps 'the same file' scene-import room.ply --truth here/new.h5 -o new.h5
    keeps 'the same file' llm-hier classes.h5 --encoder none --save ./new.h5 -o new.h5
    keeps 'the same file' ov2d-detect scenes.h5 --vocab classes.h5 --model . --regions ./new.h5 -o new.h5
    keeps 'the same file' "${TRAIN[@]}" --checkpoint ./new.h5 -o new.h5
    keeps 'the same file' "${TRAIN[@]}" --log new.h5.checkpoint -o new.h5
    run -2 "${TRAIN[@]}" --log - -o -
    [[ $output == *'the same file'* ]]
    llm-hier -q classes.h5 --encoder none --save /dev/null -o /dev/null
}

@test "box-cat still works in place" {
    box-cat labels.h5 --top 1 >expected.csv
    box-cat labels.h5 --top 1 -o labels.h5
    box-cat labels.h5 | cmp - expected.csv
}

@test "a checkpoint survives runs with other settings, and resumes when its own return" {
    "${TRAIN[@]}" -q -o undisturbed.h5
    run -1 "${TRAIN[@]}" --stop-after 3 -o new.h5
    cp new.h5.checkpoint first

    run -1 "${TRAIN[@]}" --seed 1 --stop-after 1 -q -o new.h5
    [[ $output =~ moved\ it\ to\ (new.h5.checkpoint.[0-9a-f]{16}) ]]
    cmp first "${BASH_REMATCH[1]}"
    "${TRAIN[@]}" --seed 2 -q -o new.h5

    run -0 "${TRAIN[@]}" -o new.h5
    [[ $output == *'from step 3'* ]]
    cmp undisturbed.h5 new.h5
    run -0 "${TRAIN[@]}" --seed 1 -o new.h5
    [[ $output == *'from step 1'* && -z $(find . -name '*checkpoint*') ]]
}
