#!/usr/bin/env bash
# Submits training to Slurm, one task for each GPU.
#
#   launch/slurm.sh --gpus-per-node=N [--nodes=1] [--cpus-per-task=8] [--time=24:00:00]
#     [--mem=SIZE] [--partition=P] [--account=A] [--name=inpaint] [--max-restarts=50]
#     [--dry-run] ARGUMENTS...
#
# ARGUMENTS go to `python -m inpaint_jax.main`. Five minutes before its time limit the
# run saves and queues itself again. sbatch reads other settings from SBATCH_* variables.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

gpus_per_node='' nodes=1 cpus_per_task=8 time=24:00:00 mem='' partition='' account=''
name=inpaint max_restarts=50
parse "gpus-per-node nodes cpus-per-task time mem partition account name max-restarts" "" "$@"
need gpus_per_node
need_count gpus_per_node nodes cpus_per_task max_restarts
python=$(find_python)
[[ $python == /* ]] || python=$PWD/$python

# JAX picks a task's GPU by its local rank, so each task must see all of its node's:
# hence --gres, and not --gpus-per-task.
run sbatch "--job-name=$name" "--nodes=$nodes" "--ntasks-per-node=$gpus_per_node" \
  "--gres=gpu:$gpus_per_node" "--cpus-per-task=$cpus_per_task" "--time=$time" \
  ${mem:+"--mem=$mem"} ${partition:+"--partition=$partition"} \
  ${account:+"--account=$account"} --signal=TERM@300 --requeue --open-mode=append \
  "$(dirname "$0")/slurm_job.sbatch" "$max_restarts" \
  "$python" -m inpaint_jax.main --distributed "${rest[@]}"
