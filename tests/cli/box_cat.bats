#!/usr/bin/env bats
# box-cat, and through it what all tools share: pipes, config files, outputs and exit codes.
load common

HEADER=scene,class,x,y,z,l,w,h,yaw,score

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    printf '%s\n' $HEADER a,chair,1.5,2,0.5,0.5,0.6,1,0.25,0.9 a,sofa,4,2,0.5,2,1,1,0,0.4 empty,,,,,,,,, \
        b,,0,0,0,1,1,1,-3,0.5 >boxes.csv
}

@test "CSV goes through HDF5 and pipes unchanged" {
    box-cat boxes.csv -o - | box-cat - -o boxes.h5
    box-cat <(cat boxes.h5) | box-cat - | diff - boxes.csv
}

@test "CSV as people save it gives the same boxes" {
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' boxes.csv; } >windows.csv
    { echo 'sep=;' && tr ',.' ';,' <boxes.csv; } >german.csv
    { printf 'My boxes, 2027\n\n' && sed '1s/.*/\U&/; s/,/\t/g; 2G' boxes.csv; } >titled.csv
    awk -F, -v OFS=', ' '{ print $10, $2, "note", $1, $3, $4, $5, $6, $7, $8, $9 }' boxes.csv | sed '/empty/s/note//' >moved.csv
    tail -n +2 boxes.csv >bare.csv
    { echo '```csv' && sed '1s/class/label/' boxes.csv && printf '%s\n' Total,,5,4,1,3,2,3,-2,1.8 '```'; } >pasted.csv
    sed '1s/class/Category/; 1s/score/conf/' boxes.csv >renamed.csv
    for file in renamed pasted windows german titled moved bare; do box-cat $file.csv | diff - boxes.csv; done
}

@test "a header names units and conventions, and others are refused" {
    convert() { awk -F, -v OFS=, -v header="$1" "NR == 1 { print header; next } \$3 != \"\" { $2 } { print }" boxes.csv; }
    same() { box-cat - | awk -F, -v OFS=, 'NR > 1 && $3 != "" { for (i = 3; i <= NF; i++) $i = sprintf("%.4g", $i) } 1' | diff - boxes.csv; }
    # shellcheck disable=SC2016
    local degrees='$9 *= 57.29578' mm='for (i = 3; i <= 8; i++) $i *= 1000' bottom='$5 -= $8 / 2; $9 *= -1; $6 /= 2'

    convert "${HEADER/yaw/Yaw (deg)}" "$degrees" | same
    convert 'scene,class,x_mm,y_mm,z_mm,Length [mm],w_mm,h_mm,yaw,prob' "$mm" | same
    convert scan_id,name,cx,cy,z_bottom,half_l,dy,dz,yaw_cw,score "$bottom" | same
    sed '1s/^/label,/; 1s/class/class_name/; 2,$s/^/3,/; /empty/s/3//' boxes.csv | same
    sed '1s/$/,class/; 1s/class/category/; 2,$s/$/,3/; /empty/s/3//' boxes.csv | same
    convert $HEADER "$degrees" >degrees.csv
    convert $HEADER "$mm" >mm.csv
    refuses 'degrees.csv: .*2 of 3 beyond.*yaw_deg' box-cat degrees.csv -o out.h5
    refuses 'mm.csv: .*median longest side of 1000.*_mm' box-cat mm.csv -o out.h5
}

@test "boxes far from the origin stay exact" {
    printf '%s\n' $HEADER a,mug,500000.1234,9000000.4321,300.5,0.1,0.1,0.1,0,0.9 \
        a,mug,500000.1234,9000000.2321,300.5,0.1,0.1,0.1,0,0.8 >far.csv
    box-cat far.csv far.csv --nms 0.1 -o far.h5
    box-cat far.h5 | diff - far.csv
    head -2 far.csv >first.csv
    sed 2d far.csv >second.csv
    diff <(eval-ap first.csv second.csv | grep mug) <(eval-ap first.csv <(sed s/9000000/9000009/ second.csv) | grep mug)
}

@test "names stay text" {
    printf '%s\n' $HEADER "'=SUM(A1),\"it's \"\"<b>\"\", \$x\",0,0,0,1,1,1,0,1" >odd.csv
    box-cat odd.csv -o odd.h5
    h5dump -d scenes odd.h5 | grep -F '"=SUM(A1)"'
    box-cat odd.h5 | diff - odd.csv
}

@test "files are joined by name" {
    printf '%s\n' $HEADER b,sofa,9,9,9,1,1,1,0,1 a,bed,8,8,8,1,1,1,0,1 >more.csv
    [ "$(box-cat boxes.csv more.csv | cut -d, -f1,2 | xargs)" = "scene,class a,chair a,sofa a,bed empty, b, b,sofa" ]
}

@test "filters keep scenes, and a vocabulary picks and renames truth" {
    printf 'base: [chair]\nnovel: [{name: couch, truth: [sofa]}]\n' >vocab.yaml
    names() { box-cat "$@" | tail -n +2 | cut -d, -f1,2 | xargs; }
    [ "$(names boxes.csv --vocab vocab.yaml --truth --only base)" = "a,chair empty, b," ]
    [ "$(names boxes.csv --vocab vocab.yaml --truth --only novel --scene 'a*')" = "a,couch" ]
    [ "$(names boxes.csv --scene a --top 1)" = "a,chair" ]
    [ "$(names boxes.csv --scene a --class SOFA --min-score 0.4)" = "a,sofa" ]
    [ "$(names boxes.csv boxes.csv --scene a --nms 0.5)" = "a,chair a,sofa" ]
}

@test "bad boxes are refused with their place" {
    sed 's/0.6/wide/' boxes.csv >word.csv
    sed 's/0.6/-1/' boxes.csv >negative.csv
    sed 's/0.6/nan/' boxes.csv >nan.csv
    head -c 60 boxes.csv >cut.csv
    cut -d, -f1-8 boxes.csv >short.csv
    : >empty.csv
    box-cat boxes.csv -o - | head -c 3000 >cut.h5
    refuses "word.csv: line 2: w: .*'wide'" box-cat word.csv -o out.h5
    refuses 'negative.csv: line 2: .*positive' box-cat negative.csv -o out.h5
    refuses 'nan.csv: line 2' box-cat nan.csv -o out.h5
    refuses 'cut.csv: line 2' box-cat cut.csv -o out.h5
    refuses "short.csv: .*'yaw'" box-cat short.csv -o out.h5
    refuses 'empty.csv: .*empty' box-cat empty.csv -o out.h5
    refuses 'cut.h5: .*truncated' box-cat cut.h5 -o out.h5
    refuses 'absent.h5: No such file' box-cat absent.h5 -o out.h5
}

@test "a failed write leaves the old output" {
    echo old >out.h5
    refuses 'out.h5: File too large' bash -c 'ulimit -f 2; box-cat boxes.csv -o out.h5'
    [ "$(cat out.h5)" = old ]
    refuses '/dev/full: No space' box-cat boxes.csv -o /dev/full
}

@test "a private output stays private when it is replaced" {
    install -m 600 /dev/null out.h5
    box-cat boxes.csv -o out.h5
    [ "$(stat -c %a out.h5)" = 600 ]
}

@test "a closed pipe ends a tool quietly and leaves nothing" {
    seq -f 's%g,a,0,0,0,1,1,1,0' 20000 >many.csv
    mkdir tmp
    TMPDIR=tmp box-cat many.csv 2>messages | head -1
    [ ! -s messages ]
    [ -z "$(ls -A tmp)" ]
}

@test "flags override config files, and later files earlier ones" {
    echo 'box-cat: {min_score: 0.95, scene: [a]}' >first.yaml
    echo 'box-cat: {min-score: 0.8}' >second.yaml
    [ "$(box-cat boxes.csv --config first.yaml | grep -c '^a,[cs]')" = 0 ]
    [ "$(box-cat boxes.csv --config first.yaml --config second.yaml | grep -c '^a,[cs]')" = 1 ]
    [ "$(box-cat boxes.csv --min-score 0 --config first.yaml | grep -c '^a,[cs]')" = 2 ]
    echo 'box-cat: {tpo: 1}' >option.yaml
    echo 'boxcat: {top: 1}' >tool.yaml
    refuses "option.yaml: .*'tpo'" box-cat boxes.csv --config option.yaml
    refuses "tool.yaml: .*'boxcat'" box-cat boxes.csv --config tool.yaml
}

@test "every tool has help and a version, and exits with 2 on misuse" {
    for source in "$ROOT"/tools/*.c; do
        tool=$(basename "$source" .c)
        "$tool" --help | grep -q -- --threads
        "$tool" --version | grep -q "^$tool (ov3d) "
        run -2 "$tool" --no-such-option
    done
}
