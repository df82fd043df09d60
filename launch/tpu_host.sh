#!/usr/bin/env bash
# Runs on each TPU worker, however it was provisioned. tpu.sh calls it over ssh.
#
#   launch/tpu_host.sh [--dry-run] install | start ARGUMENTS... | status | logs | stop
#
# status prints bare, idle, running, finished, stopped or failed.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

parse "" "" "$@"
cd "$(dirname "$0")/.."
state=runs/host
[[ -n $dry_run ]] || mkdir -p "$state"

# The run holds the lock for as long as it lives, even if it is killed.
is_running() {
  [[ -e $state/lock ]] && ! flock --nonblock "$state/lock" true
}

install() {
  # TPU images have Python 3.10, which JAX has dropped; uv brings a newer one.
  run python3 -m pip install --quiet --user uv
  run python3 -m uv venv --quiet --allow-existing --python=3.14 .venv
  run python3 -m uv pip install --quiet --python=.venv/bin/python --editable '.[tpu]'
  run touch "$state/installed"
}

start() {
  local command=(.venv/bin/python -m inpaint_jax.main --distributed "$@")
  if [[ -n $dry_run ]]; then
    quote "${command[@]}"
    return
  fi
  [[ -e $state/installed ]] || die "not installed on this worker; run tpu.sh install"
  exec 9>"$state/lock"
  flock --wait 1 9 || die "a run already holds this worker's TPU; see tpu.sh stop"
  rm -f "$state/exit" "$state/pid"
  (
    trap '' HUP # outlive the ssh session
    "${command[@]}" &
    echo $! >"$state/pid"
    code=0
    wait $! || code=$?
    echo "$code" >"$state/exit"
  ) >>"$state/log" 2>&1 </dev/null &
}

status() {
  if is_running; then
    echo running
  elif [[ ! -e $state/installed ]]; then
    echo bare
  else
    case $(cat "$state/exit" 2>/dev/null) in
      "") echo idle ;;
      0) echo finished ;;
      143) echo stopped ;;
      *) echo failed ;;
    esac
  fi
}

case ${rest[0]} in
  install) install ;;
  start) start "${rest[@]:1}" ;;
  status) status ;;
  logs) run tail -n 100 -F "$state/log" ;;
  stop) if is_running; then run kill -TERM "$(cat "$state/pid")"; fi ;;
  *) die "unknown action '${rest[0]}' (see $0 --help)" ;;
esac
