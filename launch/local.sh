#!/usr/bin/env bash
# Rehearses a multi-host run: N processes on this machine, joined over loopback.
#
#   launch/local.sh --processes=N [--port=PORT] [--grace=30] [--dry-run] ARGUMENTS...
#
# ARGUMENTS go to `python -m inpaint_jax.main`. The processes use the CPU unless
# JAX_PLATFORMS is set. SIGTERM or Ctrl-C makes them save and stop. When one fails,
# the others have --grace seconds to end before they are killed.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

processes='' port='' grace=30
parse "processes port grace" "" "$@"
need processes
need_count processes grace
((processes <= 256)) || die "--processes is limited to 256"
python=$(find_python)
if [[ -z $port && -z $dry_run ]]; then
  port=$("$python" -c 'import socket
print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
fi
export JAX_PLATFORMS=${JAX_PLATFORMS:-cpu}

pids=() stopping=''
signal_all() {
  ((${#pids[@]} == 0)) || kill "-$1" "${pids[@]}" 2>/dev/null || true
}
trap 'stopping=1; signal_all TERM' TERM INT HUP

for ((id = 0; id < processes; id++)); do
  command=("$python" -m inpaint_jax.main "--coordinator=127.0.0.1:${port:-PORT}"
    "--num_processes=$processes" "--process_id=$id" "${rest[@]}")
  if [[ -n $dry_run ]]; then
    quote "${command[@]}"
  else
    "${command[@]}" &
    pids[id]=$!
  fi
done
[[ -z $stopping ]] || signal_all TERM

status=0 deadline=''
while ((${#pids[@]})); do
  sleep 0.1 || true
  for id in "${!pids[@]}"; do
    ! kill -0 "${pids[id]}" 2>/dev/null || continue
    code=0
    wait "${pids[id]}" || code=$?
    unset "pids[id]"
    ((code)) || continue
    # A real failure says more than 143, which is "saved and stopped".
    ((status && status != 143)) || status=$code
    deadline=${deadline:-$((SECONDS + grace))}
  done
  if [[ -n $deadline ]] && ((${#pids[@]} && SECONDS > deadline)); then
    echo "error: a process exited with status $status; killing the others" >&2
    signal_all KILL
    deadline=$((SECONDS + grace))
  fi
done
exit "$status"
