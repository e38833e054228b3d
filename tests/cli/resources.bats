#!/usr/bin/env bats
# Threads, and what the tools do when threads or memory run short.
load common

# starve COMMAND...: raises the address space from too little for the tool's work until it is enough.
starve() {
    local mb=20 failures=0
    until prlimit "--as=$((mb << 20))" "$1" --version &>/dev/null; do (((mb += 10) < 1000)); done
    while run prlimit "--as=$((mb << 20))" "$@" -q --device cpu --threads 3 -o out.h5 && ((status)); do
        echo "$mb MiB: status $status: $output"
        [[ $status == 1 && ${#lines[@]} == 1 && $output =~ ^$1:\ .*(memory|cannot\ start) && ! -e out.h5 ]]
        ((mb += ${STEP_MB:-13}, ++failures < 1000))
    done
    ((failures > 0))
    [ -z "$(find . -name '.ov3d-partial-*')" ]
    rm out.h5
}

# The first number that a process parses takes a lock, which sets errno in a thread that has to wait.
@test "threads that start by parsing PLY headers refuse none" {
    mkdir meshes
    scene-view -q "$ROOT/tests/stored/v1/scenes.h5" -o mesh.ply
    for i in {1..12}; do cp mesh.ply "meshes/$i.ply"; done
    echo 'up: z' >meshes/capture.yaml
    for i in {1..20}; do
        run -0 scene-import -q meshes --threads 3 -o scenes.h5
        [ -z "$output" ]
    done
}

@test "a network that runs out of memory or threads, at any point, says so in one line" {
    cp "$ROOT"/tests/stored/v1/{scenes,boxes,classes}.h5 .
    gzip -dc "$ROOT/tests/stored/v1/uni3detr.h5.gz" >uni3detr.h5
    tiny_owl
    export OMP_WAIT_POLICY=passive
    starve train3d scenes.h5 --base boxes.h5 --classes classes.h5 --batch 4 --epochs 1
    starve train3d scenes.h5 --base boxes.h5 --classes classes.h5 --batch 1 --epochs 1 --init uni3detr.h5
    starve detect3d uni3detr.h5 scenes.h5 --views 1
    starve llm-hier classes.h5 --encoder owl
}

@test "too many threads are one line" {
    refuses 'cannot start 4000 threads: .*--threads' prlimit --as=1000000000 --stack=8000000 \
        cagnostic3d "$ROOT/tests/stored/v1/scenes.h5" --threads 4000 -o out.h5
}
