#!/usr/bin/env bats
load common

small=(--frames 2 --width 64 --quiet)

@test "a seed gives the same bytes at any number of threads, and another seed others" {
    scene-synth -o one --rooms 6 --threads 1 "${small[@]}"
    scene-synth -o three --rooms 6 --threads 3 "${small[@]}"
    scene-synth -o other --rooms 6 --seed 1 "${small[@]}"
    diff -r one three
    run ! cmp one/boxes.csv other/boxes.csv
}

@test "the splits share no room, and two rooms fill both" {
    scene-synth -o rooms --rooms 2 "${small[@]}"
    [ "$(cat rooms/scannetv2_train.txt)" = scene0000_00 ]
    [ "$(cat rooms/scannetv2_val.txt)" = scene0001_00 ]
}

@test "a second run leaves none of the first's rooms, and keeps other files" {
    scene-synth -o rooms --rooms 4 --seed 1 "${small[@]}"
    echo mine >rooms/notes.txt
    scene-synth -o rooms --rooms 2 "${small[@]}"
    scene-synth -o fresh --rooms 2 "${small[@]}"
    [ "$(diff -r rooms fresh)" = "Only in rooms: notes.txt" ]
}

@test "a folder of other files is refused and left alone" {
    mkdir real
    echo mine >real/boxes.csv
    refuses "real: expected a new or empty folder" scene-synth -o real
    [ "$(cat real/*)" = mine ]
    refuses "--rooms: expected 1 to" scene-synth -o rooms --rooms 0
}

@test "a run that fails leaves the earlier one whole" {
    scene-synth -o rooms --rooms 3 "${small[@]}"
    cp -r rooms before
    refuses 'File too large' prlimit --fsize=2000 scene-synth -o rooms --rooms 2 --seed 1 "${small[@]}"
    diff -r before rooms
    refuses 'File too large' prlimit --fsize=2000 scene-synth -o new --rooms 2 "${small[@]}"
}
