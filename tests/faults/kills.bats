#!/usr/bin/env bats
# The DAG is killed at random moments, and run again. KILLS and KILL_SEED choose how often and when.
load ../cli/common

RUN=(ov3d -j2 discover eval view report DATASET=synthetic CONFIG="$ROOT/tests/tiny.yaml" OUT=out CACHE=cache)
KILLS=${KILLS:-200} MOST_KILLS_IN_A_RUN=8

results() {
    (cd out && sha256sum vocab.yaml losses.csv {classes,base,detections,lifted,proposals,labels,model,predictions}.h5 \
        {,eval/}{view,report}.html && box-cat truth.h5 eval/truth.h5 && scene-cat scenes.h5 eval/scenes.h5)
    sort scores
}

pause() { sleep "$(($1 / 1000000)).$(printf %06d $(($1 % 1000000)))"; }
microseconds() { echo "${EPOCHREALTIME/[.,]/}"; }

# Fails if the run ended first. Each rerun spends its first moments on the plan, so most kills wait for a step.
kill_once() {
    local run status=0
    : >messages
    setsid "${RUN[@]}" >scores 2>messages &
    run=$!
    if ((RANDOM % 8)); then
        while kill -0 "$run" 2>/dev/null && ! grep -q '^+ ' messages; do sleep 0.01; done
    fi
    pause $((RANDOM * duration / 32768 / 4))
    kill -KILL -- "-$run" 2>/dev/null || true
    wait "$run" 2>/dev/null || status=$?
    ((status == 0 || status == 137)) || { cat messages && exit 1; }
    ((status == 137))
}

# survives KILLS
survives() {
    start=$(microseconds)
    "${RUN[@]}" >scores 2>messages
    duration=$(($(microseconds) - start))
    results >undisturbed
    RANDOM=${KILL_SEED:-1}
    for ((kills = 0; kills < $1; )); do
        rm -rf out cache
        for ((i = 0; i < MOST_KILLS_IN_A_RUN && kills < $1; i++, kills++)); do
            kill_once || break
            { echo plan && sed -n 's/^+ \([a-z0-9-]*\) .*/\1/p' messages; } | tail -n 1 >>stages
        done
        "${RUN[@]}" >scores 2>messages || { cat messages && false; }
        results | diff undisturbed -
        [ -z "$(find out -name '.ov3d-partial-*' -o -name '*.checkpoint')" ]
    done
    echo "# kills by the step last started: $(sort stages | uniq -c | xargs)" >&3
}

@test "after many kills, every rerun equals an undisturbed run" { survives "$KILLS"; }

@test "the same with 2D detection, its cache and a second round" {
    tiny_owl_run
    RUN=(ov3d -j2 discover eval view report "${WITH_OWL[@]}" ROUNDS=2 OUT=out CACHE=cache)
    survives $((KILLS / 5))
}

# bats test_tags=quick
@test "scene-synth goes on after a kill at any rename" {
    local synth=(scene-synth -q --threads 1 --rooms 1 --frames 1 --width 32) n
    "${synth[@]}" -o whole
    for ((n = 1; ; n++)); do
        "${synth[@]}" --rooms 2 --seed 1 -o rooms
        ! strace -qq -o /dev/null -e "inject=rename,renameat,renameat2:signal=KILL:when=$n" "${synth[@]}" -o rooms || break
        rm -rf rooms/.ov3d-partial-* # as the DAG does
        "${synth[@]}" -o rooms
        diff -r whole rooms
    done
    ((n > 10))
}
