#!/usr/bin/env bats
# An option that is given as 0 means 0, or is refused. It never falls back to its default.
load common

STORED=$ROOT/tests/stored/v1

@test "detect3d" {
    gzip -dc "$STORED/sparse.h5.gz" >model.h5
    detect=(detect3d -q model.h5 "$STORED/scenes.h5" --threads 1 --views 1 --max-boxes 1000)
    same() {
        "${detect[@]}" "$1" 0 -o zero.csv
        "${detect[@]}" "$1" 1e-30 -o tiny.csv
        "${detect[@]}" -o default.csv
        cmp zero.csv tiny.csv
        run -1 cmp zero.csv default.csv
    }
    same --min-score
    same --nms
    refuses '--views: expected 1' "${detect[@]}" --views 0 -o out.h5
    refuses '--max-boxes: expected 1' "${detect[@]}" --max-boxes 0 -o out.h5
}

@test "train3d" {
    train=(train3d "$STORED/scenes.h5" --base "$STORED/boxes.h5" --agnostic --threads 1 --width 8 --batch 1 --epochs 2)
    for option in --voxel=0 --width=0 --depth=0 --queries=0 --range=0,4,4 --epochs=nan; do
        refuses "${option%=*}: expected" "${train[@]}" "$option" -o model.h5
    done
    run -1 "${train[@]}" --stop-after 0 -o model.h5
    [[ $output == *'stopped after step 0'* ]]
    "${train[@]}" -o model.h5
    "${train[@]}" -o undisturbed.h5
    cmp model.h5 undisturbed.h5
}
