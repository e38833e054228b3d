#!/usr/bin/env bats
# What backproject, cagnostic3d and hungarian-match do with pipes and with bad input.
load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    scene-synth -o rooms --rooms 5 --frames 3 --width 96 --quiet
    for split in train val; do
        scene-import rooms --split $split -o $split.h5 --truth $split-truth.h5 --quiet
    done
    ov2d-import train.h5 rooms/results.json --index rooms/index.json -o detections.h5 --quiet
    backproject train.h5 detections.h5 -o lifted.h5 --quiet
    cagnostic3d train.h5 -o proposals.h5 --quiet
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "the three tools pipe" {
    hungarian-match lifted.h5 proposals.h5 -o direct.csv
    backproject train.h5 detections.h5 -o - | hungarian-match - <(cagnostic3d - -o - <train.h5) -o piped.csv
    cmp direct.csv piped.csv
    [ "$(wc -l <piped.csv)" -gt 20 ]
}

@test "imported proposals may come from stdin as CSV" {
    box-cat proposals.h5 | cagnostic3d train.h5 --import - -o imported.csv
    box-cat proposals.h5 | cmp - imported.csv
}

@test "files of the wrong kind, or in the wrong order, are refused" {
    refuses 'detections.h5.*scenes' backproject detections.h5 train.h5 -o out.h5
    refuses 'lifted.h5.*detections' backproject train.h5 lifted.h5 -o out.h5
    refuses 'lifted.h5.*scenes' cagnostic3d lifted.h5 -o out.h5
    refuses 'lifted.h5.*model' cagnostic3d train.h5 --model lifted.h5 -o out.h5
    refuses 'train.h5.*boxes' hungarian-match train.h5 proposals.h5 -o out.h5
    refuses 'proposals.h5.*lifted boxes come first' hungarian-match proposals.h5 lifted.h5 -o out.h5
    refuses 'proposals.h5.*ov2d-detect --name' hungarian-match lifted.h5 proposals.h5 --method 3d -o out.h5
}

@test "truncated, empty and absent files are refused" {
    head -c 3000 detections.h5 >cut.h5
    : >empty.h5
    for bad in cut.h5 empty.h5 absent.h5; do
        refuses $bad backproject train.h5 $bad -o out.h5
        refuses $bad cagnostic3d $bad -o out.h5
        refuses $bad cagnostic3d train.h5 --import $bad -o out.h5
        refuses $bad hungarian-match lifted.h5 $bad -o out.h5
        refuses $bad hungarian-match lifted.h5 proposals.h5 --base $bad -o out.h5
    done
}

@test "inputs made from other scenes are refused, unless the scenes are partial" {
    refuses 'detections.h5: none of its scenes' backproject val.h5 detections.h5 -o out.h5
    refuses 'proposals.h5: none of its scenes' cagnostic3d val.h5 --import proposals.h5 -o out.h5
    refuses 'val-truth.h5: none of its scenes' hungarian-match lifted.h5 val-truth.h5 -o out.h5
    refuses 'lifted.h5: none of its scenes' hungarian-match lifted.h5 proposals.h5 --scenes val.h5 -o out.h5
    backproject val.h5 detections.h5 --partial -o none.h5
    hungarian-match none.h5 proposals.h5 --scenes val.h5 --partial -o none.csv
    [ "$(wc -l <none.csv)" = 1 ]
}

@test "whole rooms and single frames do not mix" {
    scene-import rooms --split train --protocol frame -o frames.h5
    cagnostic3d frames.h5 -o by-frame.h5
    refuses 'frame.*room|room.*frame' backproject frames.h5 detections.h5 -o out.h5
    refuses 'frame.*room|room.*frame' hungarian-match lifted.h5 by-frame.h5 -o out.h5
}

@test "finding nothing gives empty results and one line" {
    echo zebra >zoo.txt
    run -0 backproject train.h5 detections.h5 --vocab zoo.txt -o nothing.h5
    [[ ${#lines[@]} = 1 && $output = *"found nothing"* ]]
    for lifted in nothing.h5 lifted.h5; do
        run -0 hungarian-match $lifted proposals.h5 --scenes train.h5 --vocab zoo.txt -o nothing.csv
        [[ ${#lines[@]} = 1 && $output = *"found nothing"* ]]
        run -1 grep -q zebra nothing.csv
    done
}

@test "the constants are a config file that changes results, and outputs record them" {
    backproject --show-constants >same.yaml
    backproject train.h5 detections.h5 --config same.yaml -o same.h5
    cmp <(box-cat lifted.h5) <(box-cat same.h5)
    echo 'backproject: {margin: 0.125}' >wide.yaml
    backproject train.h5 detections.h5 --config wide.yaml -o wide.h5
    run -1 cmp <(box-cat lifted.h5) <(box-cat wide.h5)
    hungarian-match wide.h5 proposals.h5 -o - | box-cat - -o joined.h5
    grep -aq 'backproject: {.* margin: 0.125,' joined.h5
    grep -aq 'hungarian-match: {.* nms-iou: ' joined.h5
}

@test "priors must be of the same classes" {
    echo chair >one.txt
    backproject train.h5 detections.h5 --vocab one.txt --learn-priors -o priors.h5
    backproject train.h5 detections.h5 --vocab one.txt --priors priors.h5 -o chairs.h5
    refuses 'priors.h5.*another vocabulary' backproject train.h5 detections.h5 --priors priors.h5 -o out.h5
    refuses 'lifted.h5.*priors' backproject train.h5 detections.h5 --priors lifted.h5 -o out.h5
}

@test "a scene with too many pairs is refused" {
    { echo scene,class,x,y,z,l,w,h,yaw; yes room,chair,0,0,0,1,1,1,0 | head -n 7000; } >heap.csv
    refuses 'heap.csv: scene room.*pairs' hungarian-match heap.csv heap.csv --method paper -o out.h5
}

@test "bad options are misuse" {
    run -2 backproject train.h5 detections.h5 --method best -o out.h5
    run -2 backproject train.h5 detections.h5 --extent half -o out.h5
    run -2 backproject train.h5 detections.h5 --base train-truth.h5 -o out.h5
    run -2 cagnostic3d train.h5 --model a --import b -o out.h5
    run -2 hungarian-match lifted.h5 proposals.h5 --min-iou 2 -o out.h5
    run -2 backproject train.h5 detections.h5 --even-score 0 -o out.h5
    run -2 backproject train.h5 detections.h5 --temperature 0 -o out.h5
    run -2 hungarian-match lifted.h5 proposals.h5 --nms-iou half -o out.h5
    [ ! -e out.h5 ]
}
