#!/usr/bin/env bash
# For the tests of the DAG, on a few small generated rooms.

setup_file() {
    export ROOMS="$BATS_FILE_TMPDIR/my \$rooms 'x'" QUICK=$BATS_FILE_TMPDIR/quick.yaml
    scene-synth -q -o "$ROOMS" --rooms 5 --frames 4 --width 96
    printf 'train3d: {epochs: 1, width: 8}\n' >"$QUICK"
}

# The tools that a run's messages show, less those that only join, copy, score or draw.
tools_in() {
    sed -n 's/^+ \([a-z0-9-]*\) .*/\1/p' "$1" | { grep -vxE 'box-cat|mv|rm|echo|scene-view|eval-ap|eval-report' || true; } | sort -u | xargs
}

# Runs the DAG with no variable but OUT, and leaves in $steps the tools that it ran.
dag_bare() {
    ov3d OUT='out dir' "$@" 2>messages >scores || { cat messages && false; }
    sed -i '/^+ llm-hier .* --save vocab.yaml/s/llm-hier/box-cat/' messages # that is no work without a server
    steps=$(tools_in messages)
    echo "ran: $steps"
}

dag() { dag_bare DATASET=synthetic DATA="$ROOMS" CONFIG="$QUICK" "$@"; }

# Each file's name, time and content.
snapshot() { (cd "$1" && find . -type f -printf '%p %T@ ' -exec cksum {} \; | sort); }
