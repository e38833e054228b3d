#!/usr/bin/env bats
# Vocabularies, as llm-hier completes them and as box-cat picks by them.
load common

completed() {
    llm-hier -q "$1" --encoder none --save - -o /dev/null
}

boxes() {
    echo scene,class,x,y,z,l,w,h,yaw
    printf 's,%s,0,0,0,1,1,1,0\n' "$@"
}

classes() {
    tail -n +2 | cut -d, -f2 | paste -sd,
}

@test "lists of names give the same vocabulary however they are saved" {
    echo 'novel: [sofa, night stand]' >clean.yaml
    completed clean.yaml >expected
    for text in 'sofa\nnight stand' '\xef\xbb\xbfsofa\r\n\r\n  night stand \r\n' 'sofa, night stand' \
        'Class\n"sofa";\n;\n"night stand";' '# mine: two\nsofa\nnight stand' '- sofa\n-\n- night stand' \
        "\x60\x60\x60text\n1. sofa\n* night stand\n\x60\x60\x60" \
        '["sofa", "night stand"]' 'base:\nNovel:\n  - name: sofa\n  - night stand' \
        'sofa . night stand .' 'sofa. night stand' 'sofa.night stand.' 'sofa.\nnight stand.' 'sofa | night stand' \
        'sofa,\nnight\xc2\xa0stand' 'My classes\nid;name\n0;sofa\n1;night stand' 'sofa, and night stand.' '0 sofa\n1 night stand' '0: sofa\n1: night stand' \
        '62\tsofa\n63\tnight stand' 'sofa 0\nnight stand 1' 'sofa,0\nnight stand,1' '0 sofa, 1 night stand' \
        'id,name,colour\n0,sofa,red\n1,night stand,' '| id | name |\n|---|---|\n| 0 | sofa |\n| 1 | night stand |' \
        'nc: 2\nnames:\n  0: sofa\n  1: night stand' '{"sofa": 0, "night stand": 1}' \
        '{"id2label": {"0": "sofa", "1": "night stand"}}' "CLASSES = ('sofa',\n    'night stand')" \
        '{"categories": [{"id": 3, "name": "sofa"}, {"id": 9, "name": "night stand"}]}'; do
        printf '%b' "$text" | completed - | diff - expected
    done
}

@test "numbers and dots that belong to names stay" {
    for text in '2 seater\n3 seater' '3 d printer' 'St. Bernard' 't.v.\nmisc. items' '007\n3.5 inch disk'; do
        printf '%b\n' "$text" >names.txt
        completed names.txt | sed -n "s/^- name: //p" | tr -d "\"'" | diff - names.txt
    done
}

@test "the table fills only what is left out" {
    cat >mine.yaml <<'END'
base: [{name: Couch, mid: soft things, size: varies}]
novel: [key_board, Benches, {name: perch, mid: soft things, top: comfort, aliases: [settee]}]
END
    completed mine.yaml >saved.yaml
    python - <<'END'
import yaml
saved = yaml.safe_load(open("saved.yaml"))
couch, (keyboard, benches, perch) = saved["base"][0], saved["novel"]
assert couch == dict(name="Couch", aliases=["sofa"], mid="soft things", top="comfort", size="varies", rests="floor")
assert keyboard["prompt"] == "keyboard" and keyboard["rests"] == "furniture"
assert benches["mid"] == "seating" and "prompt" not in benches and "size" not in perch
END
}

@test "without an encoder, no parents are made up for the saved vocabulary" {
    [ "$(echo gizmo | completed -)" = $'novel:\n- name: gizmo' ]
}

@test "a vocabulary goes through YAML and a classes file unchanged" {
    llm-hier -q "$ROOT/data/vocab/scannet20.yaml" --encoder none --save saved.yaml -o classes.h5
    completed saved.yaml | diff - saved.yaml
    completed - <classes.h5 | diff - saved.yaml
}

@test "the shipped vocabularies have their sizes, and need nothing beyond the table" {
    for entry in sunrgbd46:10:36 scannet60:10:50 scannet20:0:20; do
        IFS=: read -r name base novel <<<"$entry"
        completed "$ROOT/data/vocab/$name.yaml" | python -c "
import sys, yaml
saved = yaml.safe_load(sys.stdin)
assert [len(saved.get(group, [])) for group in ['base', 'novel']] == [$base, $novel]
assert all('size' in entry and 'rests' in entry for group in saved.values() for entry in group)"
    done
}

@test "truth goes by its labels alone, and other boxes by names and aliases" {
    echo '{base: [chair], novel: [night_stand, {name: couch, truth: [settee]}, dining table, table]}' >vocab.yaml
    boxes CHAIR 'Night Stand' nightstand couch settee sofa 'dining table' zebra >boxes.csv
    [ "$(box-cat -q boxes.csv --vocab vocab.yaml --truth | classes)" = 'chair,night_stand,couch,dining table' ]
    [ "$(box-cat -q boxes.csv --vocab vocab.yaml | classes)" = 'chair,night_stand,night_stand,couch,couch,couch,dining table' ]
    box-cat -q boxes.csv --vocab vocab.yaml --truth -o picked.h5
    box-cat -q picked.h5 --vocab vocab.yaml --truth | diff - <(box-cat picked.h5)
}

@test "an alias of two classes means neither" {
    echo '[{name: a, aliases: [x, y]}, {name: b, aliases: [X]}]' >vocab.yaml
    [ "$(boxes x y b | box-cat -q - --vocab vocab.yaml | classes)" = a,b ]
}

@test "faults are named" {
    while IFS='|' read -r text message; do
        printf '%b' "$text" >bad.yaml
        refuses "bad.yaml.*$message" llm-hier bad.yaml --encoder none -o classes.h5
    done <<'END'
|found 0
base: []|found 0
{base: [Night_Stand], novel: [night stand]}|each class once
[sofa, {name: couch, truth: [sofa]}]|ground truth for both
nouvel: [a]|found 'nouvel'
base: chair, table|expected a list
[{name: a, sise: [1, 1, 1]}]|sise
[{name: a, size: [50, 40, 90]}]|expected metres
[{name: a, size: [1, 1]}]|width, depth, height
[{name: a, rests: roof}]|expected floor
[{mid: a}]|key 'name'
[a, _]|blank
["a\\nb"]|one line
[a, b|invalid YAML
chair,red\ntable,blue|line 1.*one name a line
id\n0\n1|only numbers
chair,red,\ntable,blue,|line 1.*one name a line
caf\xe9|UTF-8
END
    seq 50001 >many.txt
    refuses 'at most 50000' llm-hier many.txt --encoder none -o classes.h5
    refuses 'give both' llm-hier many.txt --model m -o classes.h5
    refuses 'needs a language model' llm-hier many.txt --regenerate -o classes.h5
}
