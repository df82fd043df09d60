"""Evaluating a model on held-out photos."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from etils import epath
from PIL import Image
from skimage import data as photos

from inpaint_jax import cli, runtime
from inpaint_jax.data import pipeline
from inpaint_jax.defaults import data as data_defaults
from inpaint_jax.defaults import evaluation as evaluation_defaults
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import runner

SIZE, COUNT = 32, 7
SCORES = ("psnr", "ssim", "l1", "miou", "miou_hole", "psnr_of_mean", "diversity")


@dataclasses.dataclass(frozen=True)
class Noise:
  """Fills with uniform noise, and calls the hole class 1 and the rest class 0."""

  reach: float = 1.0
  size: int = SIZE
  classes: int = 2

  def fill(self, variables, image, hole, keys, extras=False):
    draw = jax.vmap(jax.vmap(lambda key: jax.random.uniform(key, image.shape[1:])))
    noise = variables["grey"] + self.reach * (2 * draw(keys) - 1)
    classes = jnp.broadcast_to(hole[:, None], noise.shape[:4]).astype(jnp.int32)
    return types.SimpleNamespace(
      image=jnp.where(hole[:, None, ..., None], noise, image[:, None]),
      extras={"segmentation": classes} if extras else {},
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
  root = tmp_path_factory.mktemp("photos")
  label = np.zeros((SIZE, SIZE), np.uint8)
  label[:16] = 1
  for split, count in (("train", 2), ("val", COUNT)):
    for i in range(count):
      photo = photos.astronaut()[40 * i :, 50 * count :][:SIZE, :SIZE]
      for kind, pixels in (("images", photo), ("labels", label)):
        (root / split / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / split / kind / f"{i}.png")
  return root


def settings(**fields):
  config = evaluation_defaults.get()
  config.update({"metrics": ("psnr", "ssim", "l1")} | fields)
  return config


def evaluate(
  folder, workdir, model=None, variables=None, batch_size=4, seed=0, **fields
):
  model = model or Noise()
  source = data_defaults.get()
  source.path = str(folder)
  return runner.evaluate(
    model,
    variables or {"grey": np.float32(0.1)},
    pipeline.load(source, size=model.size, classes=model.classes),
    settings(**fields),
    batch_size=batch_size,
    seed=seed,
    workdir=epath.Path(workdir),
    step=3,
    weights_hash="abc",
  )


def varied(folder, workdir, **options):
  return evaluate(folder, workdir, masks=("center", "mat-large"), samples=4, **options)


def test_the_report_holds_scores_protocol_and_the_papers_figures(folder, tmp_path):
  report = varied(folder, tmp_path, paper="mmt/celeba")
  assert json.loads((tmp_path / "eval.json").read_text()) == report
  assert (report["count"], report["step"], report["process_count"]) == (COUNT, 3, 1)
  assert report["protocol"]["weights_sha256"] == "abc"
  center = report["by_mask"]["center"]
  assert (center["count"], center["hole_ratio"]) == (COUNT, 0.25)
  assert center["miou"] == pytest.approx((3 / 7 + 1 / 5) / 2)
  assert center["miou_hole"] == pytest.approx((0 + 1 / 2) / 2)
  assert center["diversity"] == pytest.approx(1 / 3, abs=0.01)
  assert center["psnr_of_mean"] > center["psnr"] + 1

  figure = report["paper"]["figures"][0]
  assert (figure["paper"], figure["here"]) == (26.7, center["psnr"])
  assert "no: other data; 32 px, not 256" in (tmp_path / "eval.md").read_text()
  assert {"eval_by_ratio.png", "eval_examples.png"} < set(os.listdir(tmp_path))


def test_scores_follow_the_seed_and_not_the_batch_size(folder, tmp_path):
  expected = varied(folder, tmp_path / "a")
  found = varied(folder, tmp_path / "b", batch_size=10)
  for name in SCORES:
    assert found[name] == pytest.approx(expected[name], rel=1e-6)
  assert len({(tmp_path / d / "eval_examples.png").read_bytes() for d in "ab"}) == 1
  assert varied(folder, tmp_path, seed=1)["psnr"] != expected["psnr"]


def test_score_agrees_on_the_same_fills(folder, tmp_path, monkeypatch):
  monkeypatch.setattr(runtime, "enable_compile_cache", lambda: None)
  expected = evaluate(folder, tmp_path, Noise(reach=0.0, classes=0))
  hole = np.pad(np.ones((16, 16), bool), 8)
  Image.fromarray(hole).save(tmp_path / "hole.png")
  (tmp_path / "filled").mkdir()
  for path in (folder / "val/images").iterdir():
    filled = np.where(hole[..., None], np.uint8(140), Image.open(path))
    Image.fromarray(filled).save(tmp_path / "filled" / path.name)
  monkeypatch.chdir(tmp_path)
  options = "--filled=filled", "--masks=hole.png", "--json=score.json"
  assert cli.main(["score", f"--truth={folder / 'val/images'}", *options]) == 0
  found = json.loads((tmp_path / "score.json").read_text())
  assert found.keys() ^ expected.keys() == {"left_out", "step", "process_count"}
  for name in ("count", "psnr", "ssim", "l1", "hole_ratio"):
    assert found[name] == pytest.approx(expected[name], rel=1e-6)


def test_a_metric_without_weights_is_announced_and_recorded(folder, tmp_path, capsys):
  fields = {"metrics": ("psnr", "fid"), "inception_weights": "absent.pth"}
  runner.announce(settings(**fields))
  assert "fid will not be computed: absent.pth" in capsys.readouterr().err
  report = evaluate(folder, tmp_path, Noise(reach=0.0, classes=0), **fields)
  assert "fid" not in report and "absent.pth" in report["not_computed"]["fid"]


@pytest.mark.parametrize(
  "field, value",
  [
    ("count", -1),
    ("samples", 0),
    ("masks", ()),
    ("masks", ("middle",)),
    ("metrics", ("psnr", "kid")),
    ("paper", "lama"),
  ],
)
def test_a_bad_field_is_refused_at_the_start(field, value):
  with pytest.raises(InputError, match=f"{field}|middle|kid"):
    runner.announce(settings(**{field: value}))


def test_a_diverged_model_gets_no_score(folder, tmp_path):
  with pytest.raises(InputError, match="NaN"):
    varied(folder, tmp_path, variables={"grey": np.float32("nan")})
  assert not os.listdir(tmp_path)


@pytest.mark.parametrize("family", ["tiny_mmt", "tiny_transinpaint"])
def test_both_families_are_scored(folder, tmp_path, request, family):
  from inpaint_jax import storage

  model, variables = storage.load_model(request.getfixturevalue(family))
  report = evaluate(
    folder, tmp_path, model, variables, count=2, batch_size=2, samples=2
  )
  assert report["count"] == 2 and 5 < report["psnr"] < 40
  assert ("miou" in report) == bool(model.classes)
  assert model.stochastic or report["diversity"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("processes, devices", [(1, 1), (1, 4), (2, 2)])
def test_hosts_and_devices_change_no_score(folder, tmp_path, processes, devices):
  with socket.create_server(("127.0.0.1", 0)) as free:
    address = f"127.0.0.1:{free.getsockname()[1]}"
  env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
  command = [sys.executable, __file__, folder, tmp_path, address, str(processes)]
  hosts = [subprocess.Popen([*command, str(i)], env=env) for i in range(processes)]
  try:
    assert [host.wait(300) for host in hosts] == [0] * processes
  finally:
    for host in hosts:
      host.kill()
  assert os.listdir(tmp_path) == ["0"]
  found = json.loads((tmp_path / "0/eval.json").read_text())
  expected = varied(folder, tmp_path, batch_size=2)
  assert (found["count"], found["process_count"]) == (COUNT, processes)
  for name in SCORES:
    assert found[name] == pytest.approx(expected[name], rel=1e-6)
  assert len({(tmp_path / d / "eval_examples.png").read_bytes() for d in "0."}) == 1


if __name__ == "__main__":  # One host of the test above.
  path, workdir, address, count, index = sys.argv[1:]
  jax.distributed.initialize(
    address,
    int(count),
    int(index),
    cluster_detection_method="deactivate",
    coordinator_bind_address=address,
  )
  varied(path, f"{workdir}/{index}")
