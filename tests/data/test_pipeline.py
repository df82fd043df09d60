"""Batches depend on the seed and the step alone."""

import collections
import os
import signal
import subprocess
import sys
import types

import grain
import numpy as np
import psutil
import pytest

from inpaint_jax import masks
from inpaint_jax.data import workers
from inpaint_jax.errors import InputError

HARD = {"scale": (0.5, 1.0), "turn": 0.5, "color": 0.5, "masks": "mixed"}


@pytest.fixture
def folder(tmp_path, photo):
  for index in range(12):
    photo(tmp_path / f"train/{'many' if index < 10 else 'few'}/{index}.png")
  for index in range(5):
    photo(tmp_path / f"val/{index}.png")
  return tmp_path


@pytest.mark.parametrize("balance", [0.0, 1.0])
def test_hosts_share_out_one_global_batch(folder, load, train, balance):
  data = load(folder, balance=balance, **HARD)
  whole = train(data, steps=3)
  for host in range(4):
    share = train(data, steps=3, process_index=host, process_count=4)
    rows = [8 * step + 2 * host + row for step in range(3) for row in range(2)]
    np.testing.assert_equal(share, {key: whole[key][rows] for key in whole})


def test_a_host_may_get_one_row(folder, load, train):
  data = load(folder, **HARD)
  share = train(data, steps=2, process_index=3, process_count=8)
  np.testing.assert_equal(share["image"], train(data, steps=2)["image"][3::8])


def test_a_resumed_run_continues_and_another_seed_differs(folder, load, train):
  whole = train(load(folder, **HARD), steps=5)
  resumed = train(load(folder, **HARD), steps=2, start_step=3)
  np.testing.assert_equal(resumed, {key: whole[key][24:] for key in whole})
  other = train(load(folder, **HARD), steps=5, seed=1)
  assert all((other[key] != whole[key]).any() for key in whole)


def test_a_late_step_is_reached_without_reading_the_earlier(
  folder, load, train, numbers
):
  assert numbers(train(load(folder), start_step=10**9)) == set(range(1, 13))


def test_worker_processes_change_nothing(folder, load, train, capsys):
  (folder / "train/broken.jpg").write_bytes(b"not a photo")
  in_processes = load(folder, workers=2, **HARD)
  batches = train(in_processes, start_step=1)
  assert capsys.readouterr().err.count("broken.jpg") == 1
  np.testing.assert_equal(batches, train(load(folder, workers=0, **HARD), start_step=1))


@pytest.mark.slow
@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs /dev/shm")
@pytest.mark.parametrize(("total", "shared"), [(2**26, False), (2**34, True)])
def test_small_shared_memory_is_left_alone(folder, load, monkeypatch, total, shared):
  monkeypatch.setattr("shutil.disk_usage", lambda _: types.SimpleNamespace(total=total))
  batches = load(folder, workers=2).train_batches(batch_size=2, seed=0)
  image = next(batches)["image"]
  assert isinstance(image, grain.multiprocessing.SharedMemoryArray) == shared
  batches.close()


def test_an_epoch_shows_each_photo_once_in_a_new_order(folder, load, train):
  seen = train(load(folder), steps=2, batch_size=12)["image"][:, 0, 0, 0].tolist()
  assert sorted(seen[:12]) == sorted(seen[12:]) == list(range(1, 13))
  assert seen[:12] != seen[12:]


@pytest.mark.parametrize(
  ("fields", "share"),
  [({}, 2 / 12), ({"balance": 1.0}, 0.5), ({"weights": "many=0.1, few=2"}, 0.8)],
)
def test_sources_are_drawn_as_asked(folder, load, train, fields, share):
  seen = train(load(folder, **fields), steps=5, batch_size=96)["image"][:, 0, 0, 0]
  assert (seen > 10).mean() == pytest.approx(share, abs=0.06)


def test_evaluation_pads_and_ignores_batch_size_and_hosts(folder, load, held_out):
  data, options = load(folder, **HARD), {"protocol": "lama-thin", "seed": 3}
  alone = held_out(data, **options)
  assert sorted(alone["image"][:, 0, 0, 0]) == [13, 14, 15, 16, 17]
  np.testing.assert_equal(alone["hole"][4], masks.numbered("lama-thin", 16, 3, 4))
  seen = collections.Counter()
  for host in range(2):
    share = held_out(data, batch_size=4, process_index=host, process_count=2, **options)
    assert len(share["valid"]) == 4
    indices = share["index"][share["valid"]]
    seen.update(indices.tolist())
    for key in ("image", "hole"):
      np.testing.assert_equal(share[key][share["valid"]], alone[key][indices])
  assert seen == dict.fromkeys(range(5), 1)
  np.testing.assert_equal(held_out(data, count=2)["image"], alone["image"][:2])
  assert len(held_out(data, count=99)["image"]) == 5


@pytest.mark.parametrize(
  ("fields", "message"),
  [
    ({"name": "celeba"}, "data.name.*celeba_hq"),
    ({"crop": "middle"}, "data.crop"),
    ({"scale": (1.0, 0.5)}, "data.scale"),
    ({"color": 2.0}, "data.color"),
    ({"split": "mine"}, "data.split"),
    ({"masks": "lama"}, "unknown mask protocol"),
    ({"weights": "many"}, "data.weights"),
    ({"weights": "many=nan"}, "data.weights"),
    ({"weights": "many=0,few=0"}, "no photo"),
    ({"weights": "flowers=2"}, "'flowers'.*few, many"),
    ({"eval_path": "/no/such/folder"}, "/no/such/folder does not exist"),
  ],
)
def test_bad_fields_are_named(folder, load, fields, message):
  with pytest.raises(InputError, match=message):
    load(folder, **fields)


def test_a_batch_must_divide_over_the_hosts(folder, load):
  with pytest.raises(InputError, match="batch_size 5"):
    load(folder).train_batches(batch_size=5, seed=0, process_count=2)


def test_the_demo_source_needs_no_path(load, train, held_out):
  data = load("", name="skimage")
  assert train(data, steps=1, batch_size=10)["image"].std() > 20
  assert held_out(data)["valid"].tolist() == [True, True]
  assert data.describe()["skipped"] == []


@pytest.mark.parametrize(
  ("backend", "cores", "expected"),
  [("cpu", 64, 0), ("gpu", 2, 0), ("gpu", 16, 14), ("tpu", 240, 24)],
)
def test_workers_suit_the_machine(monkeypatch, backend, cores, expected):
  monkeypatch.setattr("jax.default_backend", lambda: backend)
  monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
  assert (workers.count(-1), workers.count(3)) == (expected, 3)


TRAINER = """
import signal, sys
from inpaint_jax.data import pipeline
from inpaint_jax.defaults import data

signal.signal(signal.SIGTERM, lambda *_: None)
config = data.get()
config.update(path=sys.argv[1], workers=1)
batches = pipeline.load(config, size=16, classes=0).train_batches(batch_size=2, seed=0)
for _ in sys.stdin:
  for _ in range(20):
    next(batches)
  print("tensorflow_datasets" in sys.modules, flush=True)
"""


def test_workers_outlast_a_signal_to_the_group_but_not_the_trainer(folder):
  pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
  command = [sys.executable, "-c", TRAINER, str(folder)]
  with subprocess.Popen(command, start_new_session=True, **pipes) as trainer:
    for _ in range(2):
      print(file=trainer.stdin, flush=True)
      assert trainer.stdout.readline() == "False\n"  # a folder never imports TFDS
      os.killpg(trainer.pid, signal.SIGTERM)
    children = psutil.Process(trainer.pid).children()
    trainer.kill()
  assert children
  _, left = psutil.wait_procs(children, timeout=5)
  assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)
