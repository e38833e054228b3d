#!/usr/bin/env bats
# The files that each format version wrote, in tests/stored, still open and mean the same.
load common

STORED=$ROOT/tests/stored

# The same words, and numbers within a millimetre.
same_but_for_rounding() {
    paste <(tr ', ' '\n' <"$1") <(tr ', ' '\n' <"$2") |
        awk -F'\t' '$1 != $2 && !($1 $2 ~ /^[-0-9.e]+$/ && $2 != "" && ($1 - $2) ^ 2 < 1e-6) { print; wrong = 1 } END { exit wrong }'
}

@test "stored files give their known values" {
    for folder in "$STORED"/v*; do
        "$STORED/read-files" "$folder" >found
        same_but_for_rounding "$folder/expected.txt" found
    done
}

@test "a newer version of each kind is refused by name" {
    cp "$STORED"/v1/*.h5 .
    gzip -dc "$STORED/v1/sparse.h5.gz" >sparse.h5
    python -c 'import h5py, sys
for path in sys.argv[1:]:
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99' ./*.h5
    newer='format version [0-9]+ or older, found 99: it needs a newer ov3d'
    refuses "boxes.h5: expected boxes $newer" box-cat boxes.h5
    refuses "scenes.h5: expected scenes $newer" scene-cat scenes.h5
    refuses "index.h5: expected scenes $newer" scene-cat index.h5
    refuses "detections.h5: expected detections $newer" backproject "$STORED/v1/scenes.h5" detections.h5 -o out.h5
    refuses "classes.h5: expected classes $newer" llm-hier classes.h5 --encoder none -o out.h5
    refuses "sparse.h5: expected model $newer" detect3d sparse.h5 "$STORED/v1/scenes.h5" -o out.h5
    cp "$STORED/v1/index.h5" .
    refuses "scenes.h5: expected scenes $newer" cagnostic3d index.h5 -o out.h5
}
