#!/usr/bin/env bash
# sbatch [OPTION]... job.sbatch COMMAND...: runs a step, or the whole DAG, in a Slurm allocation.
#     sbatch --cpus-per-task=16 --gpus=1 job.sbatch ov3d -j8 eval DATASET=sunrgbd DATA=/data/sunrgbd
# In a job array, %a in a VARIABLE=VALUE is the task's number. See docs/clusters.md.
#SBATCH --job-name=ov3d
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail
MAX_RESTARTS=100

(($#)) || { echo "ov3d: expected a command after job.sbatch" >&2 && exit 2; }
command=("$@")
gpus=${SLURM_JOB_GPUS-}
for i in "${!command[@]}"; do
    [[ ! ${command[i]} =~ ^[A-Z_]+= ]] || command[i]=${command[i]//%a/${SLURM_ARRAY_TASK_ID:-%a}}
    # A job that holds a GPU must use it or fail.
    [[ -z $gpus || ${command[i]} != --device || ${command[i + 1]-} != auto ]] || command[i + 1]=cuda
done
[[ -z $gpus ]] || export OV3D_DEVICE=${OV3D_DEVICE:-cuda}

# Not every site confines a job to its cores, and srun does not inherit their number.
# Only ranks share the cores: without --ntasks, Slurm gives as tasks the number of cores.
ranks=1
[[ $1 != srun ]] || ranks=${SLURM_TASKS_PER_NODE%%[!0-9]*}
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-$((SLURM_CPUS_ON_NODE / ranks))}
export SRUN_CPUS_PER_TASK=$OMP_NUM_THREADS
echo "job $SLURM_JOB_ID on $SLURMD_NODENAME, cores: $OMP_NUM_THREADS${gpus:+, GPUs: $gpus}, $(date '+%F %T'):" \
    "$(printf '%q ' "${command[@]}" | sed -E 's/(LLM_URL=)[^ ]*/\1.../')" >&2

# The command has a process group of its own, so that a signal reaches every tool under Make.
# srun passes SIGUSR1 on to its ranks, but kills them on SIGTERM.
# shellcheck disable=SC2317 # the trap calls it
stop() {
    stopped=yes
    if [[ ${command[0]} == srun ]]; then kill -USR1 "$child"; else kill -TERM -- "-$child"; fi 2>/dev/null
}
stopped=''
setsid "${command[@]}" &
child=$!
trap stop USR1 TERM
while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?

# Slurm's own SIGTERM (scancel, preemption, the time limit) changes the job's state first, and Slurm decides.
if [[ $stopped && $status != 0 && ${SLURM_RESTART_COUNT:-0} -lt $MAX_RESTARTS &&
    $(scontrol show job "$SLURM_JOB_ID") == *JobState=RUNNING* ]]; then
    echo "job $SLURM_JOB_ID: stopped by a signal; requeueing" >&2
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
