#!/usr/bin/env bats
# The DAG on the Slurm of tests/cluster/one-node: `make test-slurm`.
load ../cli/common

JOB=$ROOT/pipelines/job.sbatch

setup_file() {
    export OV3D_DATASET=synthetic OV3D_DATA="$BATS_FILE_TMPDIR/my \$rooms" LOCAL=$BATS_FILE_TMPDIR/local
    export OV3D_CONFIG=$BATS_FILE_TMPDIR/quick.yaml
    scene-synth -q -o "$OV3D_DATA" --rooms 5 --frames 4 --width 96
    printf '%s\n' 'train3d: {epochs: 1, width: 8}' \
        'resources: {default: {cpus-per-task: 1}, train3d: {cpus-per-task: 2, time: "30:00"}}' >"$OV3D_CONFIG"
    ov3d train OUT="$LOCAL"
}

teardown() {
    scancel --me
    tail -n 20 ./*.out ./*/logs/model* || true
}

eventually() {
    for _ in {1..600}; do
        "$@" && return
        sleep 0.2
    done
    false
}

running() { pgrep -f "^train3d.*model.h5" >/dev/null && [ -s out/losses.csv ]; }
idle() { [ -z "$(squeue --noheader)" ]; }
queued() { ! idle; }

# A copy of the local run in which only training is left, with these settings.
retrain() {
    cp -a "$LOCAL" out
    rm out/{model.h5,losses.csv}
    printf '%s\n' "$@" >config.yaml
    OV3D_CONFIG=$PWD/config.yaml
}

@test "steps run as jobs, with their logs and resources, and give the local result" {
    ov3d -j4 eval LAUNCH=slurm OUT='out 100%j'
    cmp "$LOCAL/model.h5" out*/model.h5
    grep 'cores: 1, .* scene-import .*--threads 0' out*/logs/scenes.h5-0.log
    grep 'cores: 2, .* train3d' out*/logs/model.h5.log
    squeue --states=all --format='%j %l' | grep 'train3d.* 30:00'
}

@test "a stage that asked for a GPU fails without one" {
    retrain 'resources: {train3d: {gpus: 1}}'
    run -2 ov3d train LAUNCH=slurm OUT=out
    [[ $output == *'--device cuda: '*'ended as FAILED'* ]]
    sbatch --wait --gpus=1 "$JOB" ov3d train OUT=out || true
    grep -e '--device cuda: ' slurm-*.out
}

@test "a job that is refused, or cancelled while it waits, fails the step" {
    retrain 'resources: {train3d: {partition: nowhere}}'
    run -2 ov3d train LAUNCH=slurm OUT=out
    [[ $output == *'invalid partition'* ]]
    sed -i s/nowhere/closed/ config.yaml
    { eventually queued && scancel --me; } &
    run -2 ov3d train LAUNCH=slurm OUT=out
    [[ $output == *'ended as CANCELLED'* ]]
}

@test "after SIGUSR1 and SIGTERM training is requeued, and ends as if undisturbed" {
    retrain 'train3d: {epochs: 60, width: 8}'
    cp -a out calm
    ov3d train OUT=calm
    ov3d train LAUNCH=slurm OUT=out &
    eventually running
    scancel --batch --signal=USR1 --me
    eventually grep requeueing out/logs/model.h5.log
    rm out/losses.csv
    eventually running
    scancel --batch --signal=TERM --me
    wait $!
    [ "$(grep -c requeueing out/logs/model.h5.log)" = 2 ]
    cmp calm/model.h5 out/model.h5
}

@test "a stopped run cancels its job, which saves and is not requeued" {
    retrain 'train3d: {epochs: 5000, width: 8}'
    ov3d train LAUNCH=slurm OUT=out &
    eventually running
    kill $!
    eventually idle
    [ -s out/model.h5.checkpoint ]
    run -1 grep requeueing out/logs/model.h5.log
}

@test "the next run cancels the job of a run that was killed" {
    retrain 'train3d: {epochs: 5000, width: 8}'
    setsid ov3d train LAUNCH=slurm OUT=out &
    eventually running
    kill -KILL -- "-$!"
    queued
    ov3d discover OUT=out
    idle
}

@test "the whole DAG runs in one allocation, and goes on after a signal" {
    printf 'train3d: {epochs: 60, width: 8}\n' >config.yaml
    sbatch --cpus-per-task=2 "$JOB" ov3d -j2 eval CONFIG=config.yaml OUT=out
    eventually running
    scancel --batch --signal=USR1 --me
    eventually grep requeueing slurm-*.out
    [ -s out/model.h5.checkpoint ]
    eventually idle
    [ "$(grep -c '^+ cagnostic3d' slurm-*.out) $(grep -c '^+ train3d' slurm-*.out)" = '1 2' ]
    [ -s out/predictions.h5 ]
}

@test "a job that names no number of cores uses all of its allocation" {
    sbatch --wait --exclusive "$JOB" printenv OMP_NUM_THREADS
    [ "$(tail -n 1 slurm-*.out)" = "$(sinfo --noheader --Node --format=%c | head -n 1)" ]
}

@test "a job array of seeds imports once" {
    sbatch --wait --array=0-2 "$JOB" ov3d train SEED=%a OUT=seed%a CACHE=cache
    [ "$(cat slurm-*.out | grep -c '^+ scene-import')" = 1 ]
    run -1 cmp -s seed1/model.h5 seed2/model.h5
}

@test "training runs on two ranks" {
    [ -e "$OV3D_BUILD/lib/ov3d-mpi.so" ] || skip 'no MPI module'
    retrain 'train3d: {epochs: 2, width: 8, batch: 2}' 'resources: {train3d: {ntasks: 2, cpus-per-task: 1}}'
    ov3d train LAUNCH=slurm OUT=out
    grep '2 ranks' out/logs/model.h5.log
}
