#!/usr/bin/env bash
# The batch script that slurm.sh submits. Its arguments: MAX_RESTARTS COMMAND...

max_restarts=$1
shift

# When one task ends, the rest get ten minutes: the first still has reports to write.
srun "--cpus-per-task=$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=600 "$@"
status=$?

# The time limit's warning reaches only the tasks, which save and exit with 143.
# scancel ends this shell too, so a cancelled job stays cancelled.
if ((status == 143 && ${SLURM_RESTART_COUNT:-0} < max_restarts)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
