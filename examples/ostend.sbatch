#!/bin/bash
# Takes in a folder, learns and scores, on one node. Shortly before its time limit the job puts itself back in
# the queue, and then carries on where it stopped.
#
#     sbatch ostend.sbatch COLLECTION FOLDER [options of `ostend add`]
#
# `ostend` must be on the PATH. The job's output holds the three reports as JSON.
#SBATCH --job-name=ostend
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

stop_and_requeue() {
    # SIGTERM makes Ostend give its lease back, so that the next node need not wait for it to run out.
    kill -TERM "$!" 2>/dev/null || true
    wait || true
    exec scontrol requeue "$SLURM_JOB_ID"
}
trap stop_and_requeue USR1

run() {
    # In the background, since the shell takes no signal while a command runs in the foreground.
    ostend "$@" --scheduler local --workers "$SLURM_CPUS_PER_TASK" --json &
    wait "$!"
}

run add "$@"
run learn "$1"
run score "$1"
