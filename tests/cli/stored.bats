#!/usr/bin/env bats
# The files that each format version wrote, in tests/stored, still open and mean the same.
load common

STORED=$ROOT/tests/stored

# The same words, and numbers within a millimetre.
same_but_for_rounding() {
    paste <(tr ', ' '\n' <"$1") <(tr ', ' '\n' <"$2") |
        awk -F'\t' '$1 != $2 && !($1 $2 ~ /^[-0-9.e]+$/ && $2 != "" && ($1 - $2) ^ 2 < 1e-6) { print; wrong = 1 } END { exit wrong }'
}

# set_version VERSION FILE...
set_version() {
    python -c 'import h5py, sys
for path in sys.argv[2:]:
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = int(sys.argv[1])' "$@"
}

@test "stored files give their known values" {
    for folder in "$STORED"/v*; do
        "$STORED/read-files" "$folder" >found
        same_but_for_rounding "$folder/expected.txt" found
    done
}

@test "optional columns come through a tool unchanged" {
    for folder in "$STORED"/v*; do
        box-cat "$folder/labels.h5" -o labels.h5
        ov2d-import -q "$folder"/{scenes,owl-detections}.h5 -o owl-detections.h5
        for column in labels.h5/{box2d,frame,iou,lifted_box,votes} owl-detections.h5/{class_scores,vector}; do
            h5diff "$folder/${column%/*}" "${column%/*}" "${column#*/}"
        done
    done
}

@test "stored priors lift as the same numbers do in a file of today" {
    for folder in "$STORED"/v*; do
        lift=(backproject -q "$folder"/{scenes,detections}.h5 --vocab "$folder/classes.h5")
        "${lift[@]}" --learn-priors -o priors.h5
        python -c 'import h5py, sys
with h5py.File("priors.h5", "r+") as new:
    for name, values in h5py.File(sys.argv[1]).items():
        new[name][:] = values[:]' "$folder/priors.h5"
        "${lift[@]}" --priors "$folder/priors.h5" -o stored.csv
        "${lift[@]}" --priors priors.h5 -o new.csv
        cmp stored.csv new.csv
    done
}

@test "stored cache entries give the detections that they gave" {
    tiny_owl
    for folder in "$STORED"/v*; do
        detect=(ov2d-detect "$folder/scenes.h5" --vocab "$folder/classes.h5" --model owl --device cpu --precision float32
            --cache cache --vectors --max-detections 6 -o found.h5)
        rm -rf cache
        "${detect[@]}"
        rm -r cache/*/*
        cp -r "$folder"/regions/* cache/*/
        run -0 "${detect[@]}"
        [[ $output == *'ran on 0 images'*'2 came from the cache'* ]]
        h5diff --delta 1e-4 "$folder/owl-detections.h5" found.h5 vector
    done
    set_version 99 cache/*/*/*.h5
    run -0 "${detect[@]}"
    [[ $output == *'ran on 2 images'* ]]
}

@test "training goes on from a stored checkpoint" {
    for folder in "$STORED"/v*; do
        gzip -dc "$folder/sparse.h5.gz" >sparse.h5
        gzip -dc "$folder/checkpoint.h5.gz" >stored.h5
        train=(train3d "$folder/scenes.h5" --base "$folder/boxes.h5" --classes "$folder/classes.h5" --device cpu --batch 1
            --epochs 20 --init sparse.h5 --stop-after 1 -o model.h5)
        run -1 "${train[@]}"
        # The digest of a run's settings changes with the defaults, so the stored file takes this version's.
        python -c 'import h5py
with h5py.File("stored.h5", "r+") as stored:
    stored.attrs["digest"] = h5py.File("model.h5.checkpoint").attrs["digest"]'
        mv stored.h5 model.h5.checkpoint
        run -1 "${train[@]}"
        [[ $output == *'resuming from step 2'*'stopped after step 3'* ]]
        set_version 99 model.h5.checkpoint
        run -1 "${train[@]}"
        [[ $output == *'model.h5.checkpoint: expected checkpoint format version'*'needs a newer ov3d' ]]
        rm model.h5.checkpoint
    done
}

@test "a newer version of each kind is refused by name" {
    cp "$STORED"/v1/*.h5 .
    gzip -dc "$STORED/v1/sparse.h5.gz" >sparse.h5
    set_version 99 ./*.h5
    newer='format version [0-9]+ or older, found 99: it needs a newer ov3d'
    refuses "boxes.h5: expected boxes $newer" box-cat boxes.h5
    refuses "scenes.h5: expected scenes $newer" scene-cat scenes.h5
    refuses "index.h5: expected scenes $newer" scene-cat index.h5
    refuses "detections.h5: expected detections $newer" backproject "$STORED/v1/scenes.h5" detections.h5 -o out.h5
    refuses "priors.h5: expected priors $newer" backproject "$STORED"/v1/{scenes,detections}.h5 --priors priors.h5 -o out.h5
    refuses "classes.h5: expected classes $newer" llm-hier classes.h5 --encoder none -o out.h5
    refuses "sparse.h5: expected model $newer" detect3d sparse.h5 "$STORED/v1/scenes.h5" -o out.h5
    cp "$STORED/v1/index.h5" .
    refuses "scenes.h5: expected scenes $newer" cagnostic3d index.h5 -o out.h5
}
