#!/usr/bin/env bats
load common

# Prints the count and the cost of a mistake (SIDE NAME) in the report on stdin.
mistake() {
    sed -n "/^$1  /,/^$/p" | grep "^  $2  " | awk '{ print $(NF - 1), $NF }'
}

@test "each kind of mistake is counted, with the AP that it costs" {
    printf 'scene,class,x,y,z,l,w,h,yaw\n' >truth.csv
    printf 'room,%s,0,0,1,1,1,0\n' chair,0 chair,3 chair,6 chair,9 desk,12 >>truth.csv
    printf 'scene,class,score,x,y,z,l,w,h,yaw\n' >found.csv
    printf 'room,%s,0,0,1,1,1,0\n' chair,0.9,20 chair,0.8,0 chair,0.7,0.1 chair,0.6,3.8 desk,0.9,6 desk,0.5,12 >>found.csv
    eval-report truth.csv found.csv >report.txt
    [ "$(mistake wrong 'nothing there' <report.txt)" = "1 6.2" ]
    [ "$(mistake wrong duplicate <report.txt)" = "1 0.0" ]
    [ "$(mistake wrong 'badly placed' <report.txt)" = "1 0.0" ]
    [ "$(mistake wrong 'wrong class' <report.txt)" = "1 25.0" ]
    for reason in 'badly placed' 'wrong class' 'no box'; do
        [ "$(mistake missed "$reason" <report.txt)" = "1 2.1" ]
    done
    grep -q 'chair, called desk: 1' report.txt
}

@test "misses are put down to the 2D detector only where it erred" {
    scene-synth -o rooms --rooms 4 --frames 8 --width 128 --quiet
    scene-import rooms -o scenes.h5 --truth truth.h5 --quiet
    echo scene,class,x,y,z,l,w,h,yaw >nothing.csv
    report() {
        ov2d-import scenes.h5 "$1" --index "$2" -o detections.h5 --quiet
        eval-report truth.h5 nothing.csv --scenes scenes.h5 --detections detections.h5 --quiet >report.txt
    }
    count() { mistake missed "$1" <report.txt | awk '{ n = $1 } END { print n + 0 }'; }
    most=$(($(wc -l <rooms/boxes.csv) * 3 / 4))

    report rooms/results.json rooms/index.json
    [ "$(count 'no box')" -gt $most ]
    sed 's/"name": "/&other /' rooms/index.json >renamed.json
    report rooms/results.json renamed.json
    [ "$(count 'misnamed in 2D')" -gt $most ]
    echo '[{"image_id": 1, "category_id": 1, "score": 0.5, "bbox": [0, 0, 2, 2]}]' >blind.json
    report blind.json rooms/index.json
    [ "$(count 'not seen in 2D')" -gt $most ]
}

@test "a file that is not a training log is refused" {
    printf 'scene,class,x,y,z,l,w,h,yaw\nroom,chair,0,0,0,1,1,1,0\n' >truth.csv
    refuses "truth.csv: line 2: expected a number, found 'room'" eval-report truth.csv truth.csv --log truth.csv -o report.html
    refuses "--scenes and --detections together" eval-report truth.csv truth.csv --detections detections.h5
}
