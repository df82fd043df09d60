"""The launch scripts, against stand-ins for gcloud, xpk, Slurm and Python."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parent.parent / "launch"
AWKWARD = [
  "--workdir=gs://bucket/my run",
  '--config.data.path=/data/Jo\'s "photos" & $HOME $$ $(date) `id` \\n * é',
  "--config.eval.masks=('center', 'ratio-10-20')",
  "",
]
MAIN = ["-m", "inpaint_jax.main", "--distributed", *AWKWARD]
TPU = ["--name=pod", "--zone=zone-a"]
GKE = ["--cluster=c", "--name=w", "--image=i", "--type=v6e-16"]

RECORD = f"""#!{sys.executable} -S
import json, os, signal, subprocess, sys, time
from pathlib import Path
home, args = Path(os.environ["HOME"]), sys.argv[1:]
def record():
  with open(home / "calls", "a") as calls:
    calls.write(json.dumps([Path(sys.argv[0]).name, *args]) + "\\n")
def flag(name):
  return next(a.split("=", 1)[1] for a in args if a.startswith(f"--{{name}}="))
def next_of(file):
  first, *others = (home / file).read_text().split()
  (home / file).write_text(" ".join(others or [first]))
  return first
"""

# One worker, whose home is a folder. `states` scripts the request's life.
GCLOUD = """
import shutil
record()
worker = home / "worker"
if "list" in args:
  state = next_of("states")
  if state == "offline":
    sys.exit(1)
  print("pod-2\\tFAILED" + ("" if state == "none" else f"\\npod\\t{state}"))
elif "create" in args:
  worker.mkdir()
elif "delete" in args:
  shutil.rmtree(worker)
elif "scp" in args:
  shutil.copy(args[4], worker / args[5].split(":")[1])
else:
  sys.exit(subprocess.call(["sh", "-c", flag("command")], cwd=worker))
"""

# As `python3` it plays uv. As the trainer it ends as the file `exits` says.
PYTHON = """
if args[0] == "-c":
  os.execv(sys.executable, [sys.executable, *args])
if "venv" in args:
  os.makedirs(".venv/bin", exist_ok=True)
  Path(".venv/bin/python").unlink(missing_ok=True)
  os.symlink(home / "bin/python", ".venv/bin/python")
if "inpaint_jax.main" in args:
  by_hand = any(a.startswith("--process_id") for a in args)
  exits = (home / "exits").read_text().split()
  ending = exits[int(flag("process_id"))] if by_hand else next_of("exits")
  signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
  record()
  time.sleep(30 if ending == "wait" else 0)
  sys.exit(int(ending))
"""

MOCKS = {
  "gcloud": GCLOUD,
  "python": PYTHON,
  "python3": PYTHON,
  "xpk": "record(); sys.exit(subprocess.call(['bash', '-c', flag('command')]))",
  "sbatch": """
record()
os.environ.update(SLURM_JOB_ID="7", SLURM_CPUS_PER_TASK=flag("cpus-per-task"))
script = next(i for i, a in enumerate(args) if not a.startswith("--"))
os.execvp("bash", ["bash", *args[script:]])
""",
  "srun": "os.execv(args[3], args[3:])",
  "scontrol": "record()",
}


class Cloud:
  """A home folder whose PATH has the stand-ins and a few basic tools, and no more."""

  def __init__(self, home):
    self.home = home
    (home / "bin").mkdir()
    for name, body in MOCKS.items():
      (home / "bin" / name).write_text(RECORD + body)
      (home / "bin" / name).chmod(0o755)
    tools = (
      "awk bash cat dirname flock gzip mkdir mktemp rm sed sh sleep tar touch true"
    )
    for tool in tools.split():
      if not (path := shutil.which(tool)):
        pytest.skip(f"needs {tool}")
      (home / "bin" / tool).symlink_to(path)
    self.env = {"HOME": str(home), "PATH": str(home / "bin"), "PYTHON": "python"}
    self.script(exits="0 0 0", states="ACTIVE", calls="")

  def script(self, **files):
    for name, text in files.items():
      (self.home / name).write_text(text)

  def start(self, script, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
      [LAUNCH / script, *arguments],
      env=self.env,
      # A background job inherits an ignored SIGINT, which bash cannot trap.
      preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
      **pipes,
    )

  def run(self, script, *arguments, status=0):
    with self.start(script, *arguments) as process:
      try:
        out, err = process.communicate(timeout=100)
      finally:
        process.kill()
    assert process.returncode == status, err
    return err if status else out

  def calls(self, tool):
    rows = map(json.loads, (self.home / "calls").read_text().splitlines())
    return [row[1:] for row in rows if row[0] == tool]


@pytest.fixture
def cloud(tmp_path):
  return Cloud(tmp_path)


def until(condition):
  for _ in range(600):
    if condition():
      return
    time.sleep(0.05)
  pytest.fail("it never happened")


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shellcheck_finds_nothing():
  scripts = [*LAUNCH.glob("*.sh"), *LAUNCH.glob("*.sbatch")]
  result = subprocess.run(
    ["shellcheck", "-x", *scripts], capture_output=True, text=True
  )
  assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
  ("command", "shown"),
  [
    (["local.sh", "--processes=2", *AWKWARD], "--process_id=1"),
    (["tpu.sh", "create", *TPU, "--type=v5p-8"], "--runtime-version=v2-alpha-tpuv5"),
    (["tpu.sh", "create", *TPU, "--type=v4-8", "--autocheckpoint"], "alpha"),
    (["tpu.sh", "install", *TPU, "--project", "p"], "--project=p"),
    (["tpu.sh", "run", *TPU, *AWKWARD], "--worker=all"),
    (["tpu.sh", "watch", *TPU, "--type=v6e-16", "--spot", *AWKWARD], "--spot"),
    (["tpu.sh", "logs", *TPU, "--worker=3"], "--worker=3"),
    (["tpu.sh", "delete", *TPU], "--force"),
    (["tpu_host.sh", "install"], ".[tpu]"),
    (["gke.sh", *GKE, *AWKWARD], "--max-restarts=50"),
    (["slurm.sh", "--gpus-per-node=4", *AWKWARD], AWKWARD[1]),
  ],
)
def test_a_dry_run_prints_commands_and_runs_none(cloud, command, shown):
  assert shown in shlex.split(cloud.run(*command, "--dry-run"), comments=True)
  assert (cloud.home / "calls").read_text() == ""
  assert f"launch/{command[0]}" in cloud.run(command[0], "--help")


@pytest.mark.parametrize(
  ("command", "message"),
  [
    (["local.sh"], "--processes is required"),
    (["local.sh", "--processes=two"], "whole number"),
    (["local.sh", "--processes"], "needs a value"),
    (["tpu.sh", "crate", *TPU], "unknown action"),
    (["tpu.sh", "create", *TPU, "--type=v9-8"], "--runtime"),
    (["tpu.sh", "delete", *TPU, "--dryrun"], "does not take --dryrun"),
    (["tpu.sh", "create", *TPU, "--spot=false"], "takes no value"),
    (["tpu.sh", "run", *TPU, "--workdir=runs/a"], "gs://"),
    (["gke.sh", *GKE], "gs://"),
    (["gke.sh", *GKE, "--workdir", "gs://a\nb"], "line break"),
    (["slurm.sh", "--gpus-per-node=0"], "whole number"),
  ],
)
def test_mistakes_give_one_line_and_run_nothing(cloud, command, message):
  (line,) = cloud.run(*command, status=1).splitlines()
  assert message in line and (cloud.home / "calls").read_text() == ""


def test_local_processes_share_one_loopback_coordinator(cloud):
  cloud.run("local.sh", "--processes=3", *AWKWARD, "--", "--port=1")
  calls = sorted(cloud.calls("python"))
  assert calls[0][2].startswith("--coordinator=127.0.0.1:")
  start = [*MAIN[:2], calls[0][2], "--num_processes=3"]
  assert calls == [
    [*start, f"--process_id={i}", *AWKWARD, "--port=1"] for i in range(3)
  ]


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_local_passes_a_signal_on(cloud, sent):
  cloud.script(exits="wait wait")
  with cloud.start("local.sh", "--processes=2") as launcher:
    until(lambda: len(cloud.calls("python")) == 2)
    os.kill(launcher.pid, sent)
    launcher.communicate(timeout=20)  # the pipes close only when every process ends
  assert launcher.returncode == 143


def test_local_fails_if_any_process_does_and_leaves_none(cloud):
  cloud.script(exits="0 3 wait")
  assert "killing" in cloud.run("local.sh", "--processes=3", "--grace=1", status=3)


def test_a_tpu_run_from_creation_to_deletion(cloud):
  def tpu(*arguments, **expected):
    return cloud.run("tpu.sh", *arguments, *TPU, "--poll=1", **expected).strip()

  cloud.script(states="PROVISIONING ACTIVE", exits="wait")
  assert tpu("create", "--type=v5litepod-16") == "pod is PROVISIONING"
  assert tpu("status") == "bare"
  tpu("install")
  assert (cloud.home / "worker/inpaint-jax/inpaint_jax/cli.py").exists()
  tpu("run", *AWKWARD)
  until(lambda: cloud.calls("python"))
  assert tpu("status") == "running"
  assert "already" in tpu("run", *AWKWARD, status=1)
  tpu("stop")
  until(lambda: tpu("status") == "stopped")
  assert cloud.calls("python") == [MAIN]
  tpu("delete")
  assert not (cloud.home / "worker").exists()


WATCH = ["tpu.sh", "watch", *TPU, "--type=v4-8", "--poll=1", *AWKWARD]


@pytest.fixture
def hurried(cloud):
  (cloud.home / "bin/sleep").unlink()
  (cloud.home / "bin/sleep").write_text(f"#!/bin/sh\nexec {shutil.which('sleep')} 0.3")
  (cloud.home / "bin/sleep").chmod(0o755)
  return cloud


def test_watch_recreates_a_preempted_tpu_and_nothing_else(hurried):
  hurried.script(states="none ACTIVE offline SUSPENDED none ACTIVE", exits="143 143 0")
  assert "training finished" in hurried.run(*WATCH)
  verbs = [
    call[3] for call in hurried.calls("gcloud") if call[3] in ("create", "delete")
  ]
  assert verbs == ["create", "delete", "create"]
  assert hurried.calls("python") == [MAIN] * 3


@pytest.mark.parametrize(
  ("ending", "starts", "message"), [("1", 1, "training failed"), ("143", 2, "gave up")]
)
def test_watch_does_not_go_on_for_ever(hurried, ending, starts, message):
  hurried.script(states="none ACTIVE", exits=ending)
  assert message in hurried.run(*WATCH, "--max-restarts=1", status=1)
  assert len(hurried.calls("python")) == starts


def test_arguments_reach_a_gke_container_intact(cloud):
  cloud.run("gke.sh", *GKE, *AWKWARD)
  assert cloud.calls("python") == [MAIN]
  command = cloud.calls("xpk")[0][-1]
  assert "$$" not in command and "$(" not in command  # Kubernetes would rewrite them


@pytest.mark.parametrize(
  ("ending", "restarts", "requeued"),
  [(0, 0, False), (1, 0, False), (143, 0, True), (143, 50, False)],
)
def test_slurm_requeues_only_a_run_that_saved(cloud, ending, restarts, requeued):
  cloud.script(exits=str(ending))
  cloud.env["SLURM_RESTART_COUNT"] = str(restarts)
  cloud.run("slurm.sh", "--nodes=2", "--gpus-per-node=4", *AWKWARD, status=ending)
  assert {"--nodes=2", "--ntasks-per-node=4", "--gres=gpu:4"} < {
    *cloud.calls("sbatch")[0]
  }
  assert cloud.calls("python") == [MAIN]
  assert cloud.calls("scontrol") == [["requeue", "7"]] * requeued
