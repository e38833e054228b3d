#!/usr/bin/env bats
# Every threaded tool, built with ThreadSanitizer: `make test-races`. A race fails the tool's test.
load ../cli/common

export TSAN_OPTIONS="halt_on_error=1 exitcode=66 suppressions=$BATS_TEST_DIRNAME/suppressions.txt ${TSAN_OPTIONS-}"
export OMP_WAIT_POLICY=passive

# threaded TOOL ARGUMENT...: older sanitizers cannot start under the address randomisation of newer kernels.
threaded() { setarch -R "$@" --quiet --threads 3; }

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    threaded scene-synth --rooms 4 --frames 3 --width 64 -o rooms
    for i in 0 1; do
        threaded scene-import rooms --index rooms/index.json --shard $i/2 --truth truth$i.h5 -o scenes$i.h5
    done
    threaded scene-cat --index scenes{0,1}.h5 -o scenes.h5
    threaded scene-cat scenes.h5 --scene scene0000_00 -o one.h5
    threaded box-cat truth{0,1}.h5 -o truth.h5
    threaded ov2d-import scenes.h5 rooms/results.json --index rooms/index.json -o detections.h5
    threaded llm-hier rooms/vocab.yaml --encoder none -o classes.h5
}

setup() { cd "$BATS_FILE_TMPDIR" || return; }

@test "import and export" {
    threaded scene-import rooms --protocol frame --truth frame-truth.h5 -o frames.h5
    threaded scene-import rooms --digest
    threaded scene-export scenes.h5 -o exported
    threaded scene-export scenes.h5 --format mmdet3d --boxes truth.h5 -o mmdet3d
    mkdir meshes
    threaded scene-view one.h5 -o meshes/a.ply
    for name in b c; do cp meshes/{a,$name}.ply; done
    threaded scene-import meshes -o meshes.h5
}

@test "2D detection and text" {
    tiny_owl
    threaded llm-hier rooms/vocab.yaml --encoder owl --device cpu -o owl-classes.h5
    detect=(ov2d-detect scenes.h5 --vocab rooms/vocab.yaml --model owl --device cpu --max-detections 6)
    for _ in fills reads; do threaded "${detect[@]}" --cache cache -o owl.h5; done
    threaded "${detect[@]}" --name truth0.h5 --partial -o named.h5
}

@test "embedding and naming" {
    tiny_siglip
    embed=(ov2d-detect scenes.h5 --embed truth.h5 --siglip siglip --device cpu --cache cache)
    for _ in fills reads; do threaded "${embed[@]}" -o embedded.h5; done
    threaded ov2d-detect scenes.h5 --name embedded.h5 --siglip siglip --vocab rooms/vocab.yaml -o named.h5
}

@test "masks" {
    tiny_owl
    tiny_sam
    masks=(ov2d-detect one.h5 --mask-model sam --device cpu --cache cache)
    for _ in fills reads; do threaded "${masks[@]}" --unnamed --masks --model owl -o regions.h5; done
    threaded ov2d-detect one.h5 --unnamed --model owl --device cpu --max-detections 2 -o bare.h5
    threaded "${masks[@]}" --segment bare.h5 -o segmented.h5
}

@test "discovery, scores and pages" {
    threaded backproject scenes.h5 detections.h5 --vocab rooms/vocab.yaml -o lifted.h5
    threaded cagnostic3d scenes.h5 -o proposals.h5
    threaded hungarian-match lifted.h5 proposals.h5 --scenes scenes.h5 --vocab rooms/vocab.yaml -o labels.h5
    for scenes in scenes one; do # threads take whole scenes, or one scene's frames
        threaded cagnostic3d $scenes.h5 --regions detections.h5 --extent whole -o instances.h5
    done
    threaded hungarian-match labels.h5 proposals.h5 --method objects --unlisted --scenes scenes.h5 -o objects.h5
    threaded eval-report truth.h5 labels.h5 lifted.h5 --scenes scenes.h5 --detections detections.h5 -o report.html
    threaded scene-view scenes.h5 labels.h5 --truth truth.h5 --detections detections.h5 -o view.html
}

@test "training and 3D detection" {
    train=(train3d scenes0.h5 --base truth0.h5 --classes classes.h5 --device cpu --epochs 2 --batch 2 --loss both)
    threaded "${train[@]}" --width 8 --voxel 0.1 -o sparse.h5
    threaded "${train[@]}" --preset uni3detr --width 32 --depth 1 --queries 8 --voxel 0.2 -o uni3detr.h5
    for model in sparse uni3detr; do
        for scenes in scenes one; do # threads take whole scenes, or share one scene's ops
            threaded detect3d $model.h5 $scenes.h5 --device cpu --views 1 -o found.h5
        done
    done
}
