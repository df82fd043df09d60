import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from inpaint_jax import main

CONFIG = Path(__file__).parent / "tiny_config.py"
# The least that still trains: one stage of MMT with no branches and no critic.
BARE = {
  "model.mmt.edge_branch": False,
  "model.mmt.seg_branch": False,
  "model.mmt.attention_stages": 0,
  "model.mmt.bottleneck": "res",
}


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
  root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
  for split, count in (("train", 12), ("val", 5)):
    for kind in ("images", "labels"):
      (root / split / kind).mkdir(parents=True)
    for i in range(count):
      small = Image.fromarray(rng.integers(0, 256, (4, 5, 3), np.uint8))
      image = small.resize((50, 40), Image.Resampling.BICUBIC)
      image.save(root / split / "images" / f"{split}{i}.png")
      label = Image.fromarray(np.asarray(image)[..., 0] // 86)
      label.save(root / split / "labels" / f"{split}{i}.png")
  return root


class Run:
  """A work directory and the command that trains in it."""

  def __init__(self, photos, workdir, name="bare", **config):
    self.workdir, self.name = workdir, "mmt_celeba" if name == "bare" else name
    self.config = {"data.path": photos} | (BARE if name == "bare" else {}) | config

  def arguments(self, *flags, **config):
    fields = self.config | {k.replace("__", "."): v for k, v in config.items()}
    return [
      f"--config={CONFIG}:{self.name}",
      f"--workdir={self.workdir}",
      *flags,
      *(f"--config.{name}={value}" for name, value in fields.items()),
    ]

  def __call__(self, *flags, **config):
    """Runs in this process, and returns the exit status."""
    try:
      return main.main(self.arguments(*flags, **config))
    except SystemExit as stop:
      return stop.code

  def start(self, *flags, devices=2, under=(), **config):
    command = [*under, sys.executable, "-m", "inpaint_jax.main"]
    return subprocess.Popen(
      [*command, *self.arguments(*flags, **config)],
      env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)},
      stdout=subprocess.DEVNULL,
      stderr=subprocess.PIPE,
      text=True,
    )

  def finish(self, *flags, **options):
    process = self.start(*flags, **options)
    _, messages = process.communicate(timeout=600)
    assert process.returncode == 0, messages
    return messages

  def wait_for(self, rows, process):
    """Returns once `metrics.jsonl` has that many rows."""
    deadline = time.monotonic() + 600
    while len(self.rows()) < rows:
      assert process.poll() is None, process.stderr.read()
      assert time.monotonic() < deadline
      time.sleep(0.02)

  def rows(self):
    path = self.workdir / "metrics.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]

  def losses(self):
    return [(row["stage"], row["step"], row["loss"]) for row in self.rows()]

  def scores(self):
    return json.loads((self.workdir / "eval.json").read_text())

  def weights(self):
    return safetensors.numpy.load_file(self.workdir / "model/weights.safetensors")


@pytest.fixture(scope="session")
def new_run(photos, tmp_path_factory):
  return lambda *args, **config: Run(
    photos, tmp_path_factory.mktemp("run") / "work", *args, **config
  )


@pytest.fixture(scope="session")
def finished(new_run):
  """Four steps of the bare model, with checkpoints at 2 and 4."""
  run = new_run()
  assert run() == 0
  return run
