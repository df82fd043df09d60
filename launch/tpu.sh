#!/usr/bin/env bash
# Trains on a Cloud TPU VM or pod, through queued resources.
#
#   launch/tpu.sh ACTION --name=NAME --zone=ZONE [--project=ID] [--dry-run] ...
#
#   create   --type=v5litepod-16 [--spot] [--runtime=VERSION] [--autocheckpoint]
#            Request the TPU and wait for it.
#   install  Copy this checkout to every worker and install it.
#   run      ARGUMENTS...
#            Start `python -m inpaint_jax.main --distributed ARGUMENTS` on every worker.
#   watch    <options of create> [--max-restarts=50] [--poll=60] ARGUMENTS...
#            All of the above, and again after each preemption, until training ends.
#   status   Print each worker's state.
#   logs     [--worker=0]
#   stop     Make the run save and exit.
#   delete   Release the TPU. It is billed until then.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

name='' zone='' project='' type='' runtime='' spot='' autocheckpoint=''
worker=0 max_restarts=50 poll=60
parse "name zone project type runtime worker max-restarts poll" "spot autocheckpoint" "$@"
action=${rest[0]}
arguments=("${rest[@]:1}")
case $action in
  run | watch) need_shared_workdir "${arguments[@]}" ;;
  create | install | status | logs | stop | delete)
    ((${#arguments[@]} == 0)) || die "$action does not take ${arguments[0]}" ;;
  *) die "unknown action '$action' (see $0 --help)" ;;
esac
need name zone
need_count max_restarts poll
[[ $name =~ ^[a-z][a-z0-9-]*$ ]] || die "--name takes small letters, digits and hyphens"
[[ -n $dry_run ]] || command -v gcloud >/dev/null || die "gcloud is not installed"
place=("--zone=$zone" ${project:+"--project=$project"})
host_script=inpaint-jax/launch/tpu_host.sh # from a worker's home folder

choose_runtime() {
  need type
  [[ -z $runtime ]] || return 0
  case $type in
    v6e-*) runtime=v2-alpha-tpuv6e ;;
    v5p-*) runtime=v2-alpha-tpuv5 ;;
    v5litepod-*) runtime=v2-alpha-tpuv5-lite ;;
    v[234]-*) runtime=tpu-ubuntu2204-base ;;
    *) die "no runtime is known for --type=$type; give --runtime" ;;
  esac
}

# Empty if there is no such request. Unlike `describe`, `list` fails only when it
# cannot ask, so a lost connection is never taken for a lost TPU.
request_state() {
  gcloud compute tpus queued-resources list "${place[@]}" \
    '--format=value(name.basename(),state.state)' |
    awk -v name="$name" '$1 == name { print $2 }'
}

request() {
  run gcloud ${autocheckpoint:+alpha} compute tpus queued-resources create "$name" \
    "${place[@]}" "--node-id=$name" "--accelerator-type=$type" \
    "--runtime-version=$runtime" ${spot:+--spot} ${autocheckpoint:+--autocheckpoint-enabled}
}

wait_until_active() {
  local state
  while [[ -z $dry_run ]]; do
    state=$(request_state)
    case $state in
      ACTIVE) return ;;
      FAILED | SUSPENDED) die "the request $name is $state; delete it and try again" ;;
    esac
    echo "$name is ${state:-not listed yet}"
    sleep "$poll"
  done
}

release() {
  run gcloud compute tpus queued-resources delete "$name" "${place[@]}" --force --quiet
}

# on WORKERS COMMAND_LINE
on() {
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" "--worker=$1" "--command=$2"
}

host() {
  on "$1" "$(quote bash "$host_script" "${@:2}")"
}

install() (
  archive=${TMPDIR:-/tmp}/inpaint-jax.tar.gz
  if [[ -z $dry_run ]]; then
    archive=$(mktemp)
    trap 'rm -f "$archive"' EXIT
  fi
  unpack="mkdir -p inpaint-jax && rm -rf inpaint-jax/inpaint_jax"
  unpack+=" && tar -xzf inpaint-jax.tar.gz -C inpaint-jax"
  run tar -czf "$archive" -C "$(dirname "$0")/.." --exclude=__pycache__ \
    inpaint_jax configs launch setup.cfg pyproject.toml README.md LICENSE &&
    run gcloud compute tpus tpu-vm scp "$archive" "$name:inpaint-jax.tar.gz" \
      "${place[@]}" --worker=all &&
    on all "$unpack && bash $host_script install"
)

worker_states() {
  on all "if [ -f $host_script ]; then bash $host_script status; else echo bare; fi"
}

# One look at the workers of an active TPU. A worker that preemption hits first takes
# the others down with errors, so a failure counts only when it is seen twice.
started='' failed='' starts=0
tend() {
  local states failed_before=$failed
  failed=''
  states=$(worker_states) || return 0
  if [[ $states == *running* ]]; then
    started=1
  elif [[ -z $started || $states =~ bare|idle|stopped ]]; then
    ((starts++ <= max_restarts)) || die "gave up after $max_restarts restarts; $billed"
    started=''
    if install && host all start -- "${arguments[@]}"; then started=1; fi
  elif [[ $states == *failed* ]]; then
    [[ -z $failed_before ]] || die "training failed (see \`$0 logs\`); $billed"
    failed=1
  elif [[ $states == *finished* ]]; then
    echo "training finished; $billed"
    exit
  fi
}
billed="$name is billed until you run \`$0 delete\`"

watch() {
  local state
  while true; do
    state=$(request_state) || state=unknown
    case $state in
      "") request ;;
      ACTIVE) tend ;;
      SUSPENDED) release || true ;; # preempted; the next round asks again
      FAILED) die "the request $name is FAILED; delete it and try again" ;;
      *) echo "$name is $state" ;;
    esac
    sleep "$poll"
  done
}

case $action in
  create)
    choose_runtime
    request
    wait_until_active
    ;;
  watch)
    choose_runtime
    [[ -n $dry_run ]] || watch
    request
    install
    host all start -- "${arguments[@]}"
    echo "# then, every $poll s: check, and after a preemption run this and start over:"
    release
    ;;
  install) install ;;
  run) host all start -- "${arguments[@]}" ;;
  status) worker_states ;;
  logs) host "$worker" logs ;;
  stop) host all stop ;;
  delete) release ;;
esac
