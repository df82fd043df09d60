"""Real processes on 127.0.0.1: several at once, killed, and out of disk."""

import random
import shutil
import signal
import socket
import subprocess
import time

import numpy as np
import psutil
import pytest

ENDLESS = {"steps": 100_000, "checkpoint_every": 100_000}


def cluster(run, devices=1, **config):
  with socket.create_server(("127.0.0.1", 0)) as free:
    address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
  return [
    run.start(
      address, "--num_processes=2", f"--process_id={i}", devices=devices, **config
    )
    for i in range(2)
  ]


def ends(process):
  """The exit status and the messages, of a process that must not hang."""
  try:
    messages = process.communicate(timeout=300)[1]
  finally:
    process.kill()
  assert "Traceback" not in messages, messages
  return process.returncode, messages


def saved_steps(run, stage="mmt"):
  return sorted(int(path.name) for path in run.workdir.glob(f"{stage}/[0-9]*"))


def test_sigterm_saves_and_a_second_run_is_kept_out(new_run, capsys):
  run = new_run(**ENDLESS)
  process = run.start()
  run.wait_for(2, process)
  assert run() == 1
  assert "another run is using" in capsys.readouterr().err
  process.terminate()
  status, messages = ends(process)
  (step,) = saved_steps(run)
  assert status == 128 + signal.SIGTERM
  assert f"saved mmt at step {step}" in messages
  assert [row["step"] for row in run.rows()] == list(range(1, step + 1))


def test_two_processes_match_one(new_run, finished):
  run = new_run()
  assert [ends(process)[0] for process in cluster(run)] == [0, 0]
  assert_alike(run, finished)
  assert run.scores()["process_count"] == 2


def assert_alike(run, expected):
  ours, theirs = ([row[2] for row in r.losses()] for r in (run, expected))
  np.testing.assert_allclose(ours, theirs, rtol=2e-3)
  assert run.scores()["psnr"] == pytest.approx(expected.scores()["psnr"], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["celeba", "mmt_celeba"])
def test_four_devices_in_two_processes_match_one_device(name, new_run):
  # Adam's first steps move a weight by the whole rate on the sign of rounding noise.
  gentle = {"generator.adam.rate": 1e-4}
  alone = new_run(name, **gentle)
  alone.finish(devices=1)
  for shard_state in (False, True):
    run = new_run(name, shard_state=shard_state, **gentle)
    assert [ends(process)[0] for process in cluster(run, devices=2)] == [0, 0]
    assert_alike(run, alone)


@pytest.mark.slow
def test_sigterm_to_one_process_saves_and_stops_all(new_run):
  run = new_run(**ENDLESS)
  processes = cluster(run)
  run.wait_for(2, processes[0])
  processes[1].terminate()
  assert [ends(process)[0] for process in processes] == [128 + signal.SIGTERM] * 2
  assert saved_steps(run) == [run.rows()[-1]["step"]]


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_a_dead_peer_ends_the_run(victim, new_run):
  run = new_run(steps=100_000, checkpoint_every=5)
  processes = cluster(run)
  run.wait_for(12, processes[0])
  processes[victim].kill()
  status, messages = ends(processes[1 - victim])
  assert status != 0
  assert "lost a peer process" in messages
  assert "damaged" not in run.finish("--mode=eval")
  assert run.scores()["step"] >= 5


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), [(4, 1), (1, 4)])
def test_a_run_resumes_on_another_device_count(first, second, new_run, finished):
  run = new_run(shard_state=True)
  run.finish(devices=first)
  before = run.scores()["psnr"]
  run.finish("--mode=eval", devices=second)
  assert run.scores()["psnr"] == pytest.approx(before, abs=1e-3)
  shutil.rmtree(run.workdir / "mmt/4")
  assert "restored step 2" in run.finish(devices=second)
  assert_alike(run, finished)


@pytest.mark.slow
def test_twenty_kills_change_no_bit(new_run):
  config = {"steps": 60, "checkpoint_every": 2, "generator.average": 0.9}
  unbroken, run = (new_run("celeba", **config) for _ in range(2))
  unbroken.finish(devices=1)
  chance = random.Random(0)
  for rows in sorted([60, *chance.sample(range(1, 110), 19)]):  # 60 ends a stage.
    process = run.start(devices=1)
    run.wait_for(rows, process)
    time.sleep(chance.uniform(0, 0.1))
    process.kill()
    assert ends(process)[0] == -signal.SIGKILL
    steps = [row[:2] for row in run.losses()]
    assert len(set(steps)) == len(steps)
  run.finish(devices=1)
  assert run.losses() == unbroken.losses()
  np.testing.assert_equal(run.weights(), unbroken.weights())


def test_a_full_disk_leaves_earlier_checkpoints_whole(new_run, finished, tmp_path):
  """The disk is a small file system that only this test's processes see."""
  run, kept = new_run(), new_run()
  shutil.copytree(finished.workdir, kept.workdir)
  shutil.rmtree(kept.workdir / "mmt/4")
  run.workdir.mkdir()
  script = """
    work=$1 kept=$2; shift 2
    mount -t tmpfs -o "size=$(($(du -sk "$kept" | cut -f1) + 60))k" none "$work"
    cp -r "$kept/." "$work"; "$@"; status=$?
    rm -r "$kept"; cp -r "$work" "$kept"; exit $status
  """
  alone = ["unshare", "--map-root-user", "--mount"]
  mounts = [*alone, "mount", "-t", "tmpfs", "none", tmp_path]
  if not shutil.which("unshare") or subprocess.run(mounts).returncode:
    pytest.skip("needs Linux mount namespaces")
  under = [*alone, "sh", "-c", script, "sh", run.workdir, kept.workdir]
  status, messages = ends(run.start(under=under))
  assert status == 1
  assert "the disk is too full" in messages.splitlines()[-1]
  assert kept() == 0
  np.testing.assert_equal(kept.weights(), finished.weights())


@pytest.mark.slow
def test_memory_stays_flat(new_run):
  run = new_run(steps=5000, log_every=50, checkpoint_every=100, eval_every=250)
  process, sizes = run.start(devices=1), []
  for rows in (20, 59, 98):
    run.wait_for(rows, process)
    sizes.append(psutil.Process(process.pid).memory_info().rss / 2**20)
  assert ends(process)[0] == 0
  print("MiB at steps 1000, 2950 and 4900:", sizes)
  assert sizes[-1] < 1.05 * sizes[0]
