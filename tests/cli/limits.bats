#!/usr/bin/env bats
# Past each stated limit, input is refused within 1 GB of address space. The large files are sparse.
load common

SCENES=$ROOT/tests/stored/v1/scenes.h5

# refused PATTERN COMMAND...: the limit on CPU time is far above what any takes; it only ends a runaway.
refused() { refuses "$1" prlimit --as=1000000000 --cpu=20 "${@:2}" --threads 1 -q -o out.h5; }
# repeat TEXT COUNT
repeat() { yes -- "$1" | head -n "$2" | tr -d '\n'; }
one_over() { truncate -s "$(($1 * 1024 * 1024 + 1))" "$2"; }

@test "text files" {
    one_over 1024 boxes.csv
    refused 'boxes.csv: expected at most 1024 MiB' box-cat boxes.csv
    one_over 32 big.yaml
    refused 'big.yaml: expected at most 32 MiB' box-cat boxes.csv --config big.yaml
    truncate -s 1000M big.yaml
    refused 'big.yaml: expected at most 32 MiB' llm-hier big.yaml --encoder none
    scene-synth -q -o rooms --rooms 1 --frames 1 --width 32
    one_over 256 list.txt
    refused 'list.txt: expected at most 256 MiB' scene-import rooms --split list.txt
    yes '' | head -n 5000001 >list.txt
    refused 'list.txt: expected at most 5000000 lines' scene-import rooms --split list.txt
    mkdir outputs
    one_over 256 outputs/scene0000_00_0.json
    refused '0.json: expected at most 256 MiB' ov2d-import "$SCENES" outputs
    repeat '[' 100000 >outputs/scene0000_00_0.json
    refused '0.json: .*column 2049.*depth' ov2d-import "$SCENES" outputs
}

@test "vocabularies and YAML" {
    seq -f 'thing%.0f' 50001 >lines.txt
    repeat a,a,a,a,a,a,a,a,a,a, 1500000 >line.txt
    repeat a 201 >long.txt
    repeat '[' 1000000 >deep.yaml
    { echo 'novel: [' && repeat a, 1000001; } >many.yaml
    refused 'lines.txt: .*at most 50000 classes' llm-hier lines.txt --encoder none
    refused 'line.txt: .*at most 50000 classes' llm-hier line.txt --encoder none
    refused 'long.txt: .*200' llm-hier long.txt --encoder none
    refused 'deep.yaml: .*at most 32 levels' llm-hier deep.yaml --encoder none
    refused 'many.yaml: .*1000000 values' llm-hier many.yaml --encoder none
}

@test "detections" {
    echo '{"images": [{"id": 1, "file_name": "scene0000_00/0.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 1, "name": "chair"}]}' >index.json
    record='[{"image_id": 1, "category_id": 1, "score": 1, "bbox": [1, 1, 9, 9], '
    { echo "$record"'"x":' && repeat '[' 1000000; } >deep.json
    { echo -n "$record"'"x": "' && head -c 70M /dev/zero | tr '\0' a && echo '"}]'; } >long.json
    echo "$record"'"segmentation": {"size": [16385, 16385], "counts": [268468225]}}]' >mask.json
    refused 'deep.json: .*(deep|nest|level)' ov2d-import "$SCENES" deep.json --index index.json
    refused 'long.json: .*64 MiB' ov2d-import "$SCENES" long.json --index index.json
    refused 'mask.json: .*1638[45]' ov2d-import "$SCENES" mask.json --index index.json
}

@test "downloads and captures" {
    one_over 4096 big.ply
    refused 'big.ply: expected at most 4096 MiB' scene-import big.ply
    printf '%s\n' ply 'format binary_little_endian 1.0' 'element vertex 2000000000' 'property float '{x,y,z} end_header >claim.ply
    refused 'claim.ply: ' scene-import claim.ply

    mkdir -p capture/depth
    echo 500 500 320 240 >capture/K.txt
    for size in '16385 1' '16384 16384'; do
        echo "P5 $size 65535" >capture/depth/0.pgm
        refused '0.pgm: ' scene-import capture
    done
    one_over 256 capture/depth/0.pgm
    refused '0.pgm: expected at most 256 MiB' scene-import capture

    scene-synth -q -o rooms --rooms 1 --frames 1 --width 32
    # The number of frames ends the header.
    printf '\xff\xff\xff\x7f' | dd of=rooms/scans/scene0000_00/scene0000_00.sens bs=1 seek=305 conv=notrunc status=none
    refused 'scene0000_00.sens: ' scene-import rooms

    mkdir -p sun/SUNRGBD/kv1/a/b/{image,depth} sun/SUNRGBDtoolbox/Metadata
    touch sun/SUNRGBD/kv1/a/b/intrinsics.txt
    one_over 256 sun/SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat
    refused 'SUNRGBDMeta.mat: expected at most 256 MiB' scene-import sun
    python -c 'import struct, sys, zlib
variable = zlib.compress(struct.pack("<II", 14, (512 << 20) + 8) + bytes(1000))
sys.stdout.buffer.write(b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(variable)) + variable)
' >sun/SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat
    refused 'SUNRGBDMeta.mat: .*512' scene-import sun
}

@test "boxes to match" {
    boxes() { yes a,chair,0,0,0,1,1,1,0,1 | head -n "$1"; }
    boxes 1000001 >many.csv
    boxes 3200 >crowd.csv
    refused '1000000 boxes' hungarian-match many.csv crowd.csv --method paper
    refused 'pairs' hungarian-match crowd.csv crowd.csv --method paper
}

@test "HDF5 datasets that claim more than is there" {
    python -c 'import h5py, numpy
for path, rows, padding in ("claim.h5", 10**12, 0), ("large.h5", 10**8, 10**6):
    with h5py.File(path, "w") as file:
        file["padding"] = numpy.zeros(padding, "u1")
        file.create_dataset("scenes", (rows,), h5py.string_dtype(), chunks=(1024,))'
    refused 'claim.h5: /scenes: claims' box-cat claim.h5
    refused 'large.h5: /scenes: expected at most 10000000 strings' box-cat large.h5
}

@test "running out of memory is one line, and leaves nothing" {
    { echo scene,class,x,y,z,l,w,h,yaw && seq 1000000; } >many.csv
    refuses 'out of memory' prlimit --data=30000000 box-cat many.csv --threads 1 -o out.h5
}
