# shellcheck shell=bash
# What the launch scripts share. They keep to the features of bash 3.2, for macOS.

set -eo pipefail
shopt -u patsub_replacement 2>/dev/null || true # or bash 5.2 alters replacements
dry_run=

die() {
  echo "error: $*" >&2
  exit 1
}

# Prints the calling script's opening comment.
usage() {
  sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
}

# parse "OPTIONS" "SWITCHES" ARGUMENTS...
# Sets $max_restarts for --max-restarts=N and so on. What the script does not know,
# and everything after --, is left in the array `rest`.
parse() {
  local options=" $1 " switches=" $2 dry-run " key
  shift 2
  rest=()
  while (($#)); do
    key=${1#--}
    key=${key%%=*}
    if [[ $1 == -- ]]; then
      rest+=("${@:2}")
      return
    elif [[ $1 == -h || $1 == --help ]]; then
      usage
      exit
    elif [[ $1 != --* || $key == *" "* ]]; then
      rest+=("$1")
    elif [[ $switches == *" $key "* ]]; then
      [[ $1 != *=* ]] || die "--$key takes no value"
      printf -v "${key//-/_}" 1
    elif [[ $options != *" $key "* ]]; then
      rest+=("$1")
    elif [[ $1 == *=* ]]; then
      printf -v "${key//-/_}" %s "${1#*=}"
    else
      [[ $# -gt 1 && $2 != --* ]] || die "--$key needs a value"
      printf -v "${key//-/_}" %s "$2"
      shift
    fi
    shift
  done
}

# need NAME...: these options were given.
need() {
  local key
  for key; do
    [[ -n ${!key} ]] || die "--${key//_/-} is required (see $0 --help)"
  done
}

# need_count NAME...: these options are whole numbers above zero.
need_count() {
  local key
  for key; do
    [[ ${!key} =~ ^[1-9][0-9]{0,5}$ ]] ||
      die "--${key//_/-} must be a whole number from 1 to 999999, not '${!key}'"
  done
}

# Cloud hosts lose their disks when preempted, and all must see one work directory.
need_shared_workdir() {
  local argument previous='' workdir=''
  for argument; do
    [[ $argument != --workdir=* ]] || workdir=${argument#*=}
    [[ $previous != --workdir ]] || workdir=$argument
    previous=$argument
  done
  [[ $workdir == gs://* || $workdir == /* ]] ||
    die "give --workdir=gs://BUCKET/RUN, or the absolute path of a shared mount"
}

# One line that any POSIX shell reads back as exactly these arguments. Quotes close
# after each $, because Kubernetes rewrites $$ and $(NAME) even inside them.
quote() {
  local word line='' apostrophe="'\\''" dollar="\$''"
  for word; do
    if [[ ! $word =~ ^[A-Za-z0-9_./:=,@%+-]+$ ]]; then
      word=${word//\'/$apostrophe}
      word=\'${word//\$/$dollar}\'
    fi
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

# Runs a command, or with --dry-run prints it.
run() {
  if [[ -n $dry_run ]]; then
    quote "$@"
  else
    command -v "$1" >/dev/null || die "$1 is not installed"
    "$@"
  fi
}

# $PYTHON, or the active environment's, or the one that `make` creates.
find_python() {
  local made
  made=$(cd "$(dirname "$0")/.." && pwd)/.venv/bin/python
  if [[ -z $PYTHON$VIRTUAL_ENV && -x $made ]]; then
    echo "$made"
  else
    command -v "${PYTHON:-python3}" || die "${PYTHON:-python3} is not installed"
  fi
}
