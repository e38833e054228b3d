#!/usr/bin/env bats
load common

@test "an output's ending decides its format" {
    printf '%s\n' scene,class,x,y,z,l,w,h,yaw room,chair,0,0,0,1,1,1,0 >boxes.csv
    for name in a.h5 a.HDF5 a.tmp a; do
        box-cat boxes.csv -o $name
        [[ $(head -c 4 $name | tail -c 3) == HDF ]]
    done
    box-cat a.h5 -o a.json
    grep -q '^{"scene": "room", "id": 0, "class": "chair",' a.json
    for pair in 'txt:^mean  ' 'csv:^mean,' 'md:^| mean' 'tex:^mean *&' 'json:"mean": {'; do
        eval-ap a.h5 a.json -o "table.${pair%%:*}"
        grep -q "${pair#*:}" "table.${pair%%:*}"
    done
}

@test "an ending that a tool cannot write is refused before its inputs are read" {
    refuses "-o a.ply: cannot write a .ply file; expected BOXES.h5" box-cat absent -o a.ply
    refuses "cannot write a .json file" scene-import absent -o a.json
    refuses "--truth t.txt: cannot write" scene-import absent -o a.h5 --truth t.txt
    refuses "cannot write a .csv file" scene-cat absent -o a.CSV
    refuses "cannot write a .json file" ov2d-detect absent -o a.json
    refuses "cannot write a .csv file" ov2d-import absent absent -o a.csv
    refuses "cannot write a .yaml file" llm-hier absent -o a.yml
    refuses "cannot write a .pt file" train3d absent -o model.pt
    refuses "--log a.json: cannot write" train3d absent -o model.h5 --log a.json
    refuses "cannot write a .pdf file" eval-report absent absent -o a.pdf
    refuses "cannot write a .ply file; expected FOLDER" scene-export absent -o a.ply
    refuses "cannot write a .h5 file" eval-ap absent absent -o a.h5
    refuses "ending in .json" eval-ap absent absent --json -o a.csv
}

@test "options of exports, streams and tables that do not go together are refused" {
    refuses "--format cloud needs --objects" scene-export absent --format cloud -o out
    refuses "--frame source needs" scene-export absent --objects absent --format coco --frame source -o out
    refuses "takes only MODEL.h5" detect3d --stream absent absent
    refuses "--up: expected an axis" detect3d --stream absent --up 0,0,0
    refuses "--up needs --stream" detect3d absent absent --up z -o a.h5
    refuses "--name: expected one for each of 2" eval-ap absent absent absent --name a
    refuses "--iou: expected up to" eval-ap absent absent --iou 0.25,half
}
