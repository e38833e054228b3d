#!/usr/bin/env bats
load common

# boxes FILE ROW...: unit cubes, each given as scene,class,x.
boxes() {
    local file=$1
    shift
    { echo scene,class,x,y,z,l,w,h,yaw && printf '%s,0,0,1,1,1,0\n' "$@"; } >"$file"
}

@test "the table names its protocol, and boxes may be piped in" {
    boxes truth.csv room,chair,0 room,chair,5
    boxes found.csv room,chair,0
    run --separate-stderr eval-ap truth.csv - --top 10 <found.csv
    [[ $output =~ mean\ +2\ +1\ +50.00\ +50.00 ]]
    [[ ${lines[-1]} == "protocol: dataset not stated, axis-aligned boxes; 1 scene; IoU > 0.25; at most 10 boxes a scene;"* ]]
}

@test "files that cannot be scored together are refused" {
    boxes truth.csv room,chair,0
    boxes elsewhere.csv hall,chair,0
    boxes proposals.csv room,,0
    echo sofa >vocab.txt
    refuses "elsewhere.csv: none of its scenes" eval-ap truth.csv elsewhere.csv
    refuses "proposals.csv: no box has a class" eval-ap truth.csv proposals.csv
    refuses "truth.csv: nothing to score" eval-ap truth.csv truth.csv --vocab vocab.txt
    refuses "absent.csv" eval-ap truth.csv absent.csv
    refuses "--iou: expected 0 to" eval-ap truth.csv truth.csv --iou 25
}

@test "boxes without classes are scored with --agnostic" {
    boxes proposals.csv room,,0
    eval-ap proposals.csv proposals.csv --agnostic | grep -E '^mean +1 +1 100.00 100.00'
}
