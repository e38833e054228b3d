#!/usr/bin/env bash
# Loaded by every test: the tools are on PATH, and each test starts in an empty folder.
bats_require_minimum_version 1.5.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
export ROOT SAMPLES=${OV3D_SAMPLES:-$ROOT/../shared/data} OV3D_BUILD=${OV3D_BUILD:-$ROOT/build}
PATH=$OV3D_BUILD/bin:$PATH

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

need_samples() {
    [ -d "$SAMPLES" ] || skip "no real samples at $SAMPLES"
}

# Unpacks owl/, a 2D detector of a few random weights.
tiny_owl() { tar -xf "$ROOT/tests/stored/owl.tar.gz"; }
# The same for SigLIP, in siglip/.
tiny_siglip() { tar -xf "$ROOT/tests/stored/siglip.tar.gz"; }

# Unpacks sam/, a SAM 2 of constant weights, whose masks are their boxes and a margin.
tiny_sam() { tar -xf "$ROOT/tests/stored/sam.tar.gz"; }

# Sets WITH_OWL to the variables of a tiny run in which that model detects, in place of the simulated detector.
tiny_owl_run() {
    tiny_owl && tiny_sam && tiny_siglip
    printf '%s\n' 'ov2d-detect: {model: owl, mask-model: sam, siglip: siglip, max-detections: 6}' 'llm-hier: {encoder: owl}' |
        cat "$ROOT/tests/tiny.yaml" - >tiny.yaml
    scene-synth -q --config tiny.yaml -o rooms
    # shellcheck disable=SC2034
    WITH_OWL=(DATASET=custom DATA=rooms VOCAB=rooms/vocab.yaml CONFIG=tiny.yaml
        SPLIT=rooms/scannetv2_train.txt EVAL_SPLIT=rooms/scannetv2_val.txt)
}

# refuses PATTERN COMMAND...: the command fails with one line that matches, and leaves no new file.
refuses() {
    local pattern=$1 before message status=0
    shift
    before=$(ls -A)
    message=$("$@" 2>&1 >/dev/null) || status=$?
    echo "status $status: $message"
    [[ $status == [12] && $message != *$'\n'* && $message =~ $pattern && $(ls -A) == "$before" ]]
}
