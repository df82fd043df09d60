"""An entry in one table and a config field are all that an extension needs."""

import json
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import pytest

from inpaint_jax import main, masks, storage
from inpaint_jax.data import datasets, sources
from inpaint_jax.nets import bottlenecks, layers
from inpaint_jax.training import objectives

TINY = str(Path(__file__).with_name("tiny_config.py"))
CONFIG = f"""
import runpy

def get_config():
  config = runpy.run_path({TINY!r})["get_config"]()
  config.steps = 1
  config.model.mmt.update(bottleneck="mix", edge_branch=False, seg_branch=False)
  config.generator.weights.brightness = 1.0
  config.data.update(name="album", masks="left")
  config.eval.masks = ("left",)
  return config
"""


class Mix(nn.Module):
  @nn.compact
  def __call__(self, x, gate):
    return x + layers.Dense(x.shape[-1], name="mix")(x), gate


def read_album(root, folders, split):
  photos = sources.from_files(folders["pages"])
  return sources.Splits(photos.take([0, 1, 2]), photos.take([3]), "the fourth page")


def test_a_new_bottleneck_loss_protocol_and_data_set_train(
  photos, tmp_path, monkeypatch
):
  album = datasets.Dataset("Album", "the shelf", ("pages",), read_album)
  monkeypatch.setitem(datasets.DATASETS, "album", album)
  monkeypatch.setitem(bottlenecks.BOTTLENECKS, "mix", Mix)
  monkeypatch.setitem(objectives.TERMS, "brightness", lambda s: jnp.mean(s.output))
  monkeypatch.setitem(masks.PROTOCOLS, "left", lambda canvas: canvas.box(0, 0, 32, 256))
  monkeypatch.chdir(tmp_path)
  Path("album").mkdir()
  Path("album/pages").symlink_to(photos / "train/images")
  Path("mine.py").write_text(CONFIG)

  assert main.main(["--config=mine.py", "--config.data.path=album"]) == 0
  report = json.loads(Path("runs/mine/eval.json").read_text())
  assert report["protocol"]["data"]["split"] == "the fourth page"
  assert report["by_mask"]["left"]["hole_ratio"] == pytest.approx(1 / 8)
  assert 0 < json.loads(Path("runs/mine/metrics.jsonl").read_text())["brightness"] < 1
  weights = storage.read_model("runs/mine")[1]["generator"]["params"]
  assert weights["bottleneck_0"].keys() == {"mix"}
