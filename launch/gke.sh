#!/usr/bin/env bash
# Trains on the TPUs of a GKE cluster, as an xpk workload.
#
#   launch/gke.sh --cluster=NAME --name=WORKLOAD --image=IMAGE --type=v6e-16 [--slices=1]
#     [--zone=ZONE] [--project=ID] [--max-restarts=50] [--dry-run] ARGUMENTS...
#
# ARGUMENTS go to `python -m inpaint_jax.main`. Build IMAGE from launch/Dockerfile.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

cluster='' name='' image='' type='' slices=1 zone='' project='' max_restarts=50
parse "cluster name image type slices zone project max-restarts" "" "$@"
need cluster name image type
need_count slices max_restarts
need_shared_workdir "${rest[@]}"
[[ ${rest[*]} != *[$'\n\r']* ]] ||
  die "an argument holds a line break, which xpk's manifest cannot carry"

# xpk signals only its own subshell, so `exec` lets SIGTERM reach Python. It restarts a
# workload on exit codes 127 to 255, which include the 143 of a run that saved.
run xpk workload create "--cluster=$cluster" "--workload=$name" \
  ${zone:+"--zone=$zone"} ${project:+"--project=$project"} \
  "--docker-image=$image" "--tpu-type=$type" "--num-slices=$slices" \
  "--max-restarts=$max_restarts" --termination-grace-period-seconds=300 \
  "--command=$(quote exec python -m inpaint_jax.main --distributed "${rest[@]}")"
