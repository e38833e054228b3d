#!/usr/bin/env bats
load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    scene-synth -o rooms --rooms 5 --frames 4 --width 96 --quiet
    scene-import rooms -o scenes.h5 --truth truth.h5 --quiet
}

scenes=$BATS_FILE_TMPDIR/scenes.h5
truth=$BATS_FILE_TMPDIR/truth.h5

@test "a page takes the scenes that have boxes, says what it left out, and repeats exactly" {
    box-cat "$truth" | grep -E '^scene(,|0003)' >found.csv
    run scene-view "$scenes" found.csv --max-scenes 2 -o one.html --threads 1
    [[ $output == *"showing 2 of 5 scenes, from scene0003_00"* ]]
    scene-view "$scenes" found.csv --max-scenes 2 -o - --threads 3 | cmp - one.html
    [ "$(grep -c '<script type="application/json" id="scene-' one.html)" = 2 ]
    grep -q 'three.js authors' one.html
}

@test "a scene without frames still gives all three outputs" {
    scene-view "$scenes" -o points.ply --quiet
    scene-import points.ply -o points.h5 --quiet
    for ending in html png ply; do
        scene-view points.h5 -o "bare.$ending"
        [ "$(stat -c %s "bare.$ending")" -gt 20000 ]
    done
}

@test "what cannot be shown is refused" {
    printf 'scene,class,x,y,z,l,w,h,yaw\nhall,chair,0,0,0,1,1,1,0\n' >elsewhere.csv
    box-cat "$truth" --frame source --scenes "$scenes" -o source.h5
    head -c 20000 "$scenes" >cut.h5
    refuses "expected a name ending in .html, .png or .ply" scene-view "$scenes" -o page.pgf
    refuses "no scene is called 'hall'" scene-view "$scenes" --scene hall -o page.html
    refuses "has no colour frame called '9'" scene-view "$scenes" --frame 9 -o picture.png
    refuses "elsewhere.csv: none of its scenes" scene-view "$scenes" elsewhere.csv -o page.html
    refuses "source.h5: expected" scene-view "$scenes" source.h5 -o page.html
    refuses "truth.h5: expected" scene-view "$truth" -o page.html
    refuses "cut.h5" scene-view cut.h5 -o page.html
}
