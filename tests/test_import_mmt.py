"""The authors' checkpoint format, against outputs of their code on seeded weights."""

import json
import zlib

import jax
import numpy as np
import pytest
from PIL import Image

from inpaint_jax import InputError, cli, defaults, import_mmt
from inpaint_jax.model import Model
from inpaint_jax.storage import folders

GAINS = {
  "query_": 5.5, "key_": 5.5, "conv.weight": 2.8, "block0": 5.0, "enc_": 2.4,
  "att_": 1.0, "out.0": 0.35, "dec_3": 1.9, "projector": 1.8, "": 1.3,
}  # fmt: skip


def seeded(key, shape):
  z = np.random.RandomState(zlib.crc32(f"golden:{key}".encode())).standard_normal(shape)
  if key.endswith("num_batches_tracked"):
    return np.zeros(shape)
  if key.endswith("running_var"):
    return np.exp(0.2 * z)
  if len(shape) < 4:
    return z / 16 if len(shape) == 2 else 0.1 * z + key.endswith("weight")
  if any(part in key for part in ("block0", "enc_", "dec_3")):
    z = z - z.mean((2, 3), keepdims=True)
  fan = 4 * shape[0] if shape[2] == 4 else np.prod(shape[1:])
  return z * next(gain for part, gain in GAINS.items() if part in key) / fan**0.5


@pytest.fixture(scope="module")
def tensors(shared):
  shapes = json.loads((shared / "parity/mmt_manifest.json").read_text())
  return {
    key: np.array(seeded(key, shape), np.float32) for key, shape in shapes.items()
  }


@pytest.fixture(scope="module")
def golden(shared):
  return dict(np.load(shared / "parity/mmt_golden.npz"))


def test_imported_weights_reproduce_the_release(tensors, golden):
  checkpoint = {"generator": {f"module.{key}": x for key, x in tensors.items()}}
  description, weights = import_mmt.translate(checkpoint, "g.pth")
  model = Model.build(description["model"])
  variables = folders.as_variables(model, weights, "g.pth")["generator"]
  image, hole = golden["photo"][None] / 127.5 - 1, golden["hole"][None] > 0
  out = jax.jit(model.generate)(variables, np.float32(image), hole, None)
  errors = [
    np.abs(out.image[0] / 2 + 0.5 - golden["image"]).max(),
    np.abs(jax.nn.sigmoid(out.edges[-1]).squeeze() - golden["edge"].squeeze()).max(),
    np.abs(out.segmentation[-1][0, ::3, ::3] - golden["seg_logits"]).max(),
  ]
  print("largest errors of image, edges and logits:", errors)
  np.testing.assert_array_less(errors, [3e-4, 3e-4, 1e-3])


@pytest.mark.slow
def test_a_pth_file_fills_as_the_release_does(tensors, golden, tmp_path, monkeypatch):
  torch = pytest.importorskip("torch")
  monkeypatch.chdir(tmp_path)
  state = {key: torch.from_numpy(x) for key, x in tensors.items()}
  torch.save({"generator": state, "n_iter": 1}, "g.pth")
  Image.fromarray(golden["photo"]).save("photo.png")
  Image.fromarray(golden["hole"] > 0).save("mask.png")
  assert cli.main(["import-mmt", "g.pth", "-o", "m"]) == 0
  fill = "fill photo.png mask.png -o out.png --model m --precision float32"
  assert cli.main(fill.split()) == 0
  hole = golden["hole"][..., None] > 0
  expected = np.where(hole, np.rint(golden["image"] * 255), golden["photo"])
  assert np.abs(np.asarray(Image.open("out.png")) - expected).max() <= 1


def test_loading_is_strict(tensors):
  for broken, words in [
    ({k: x for k, x in tensors.items() if k != "bn3.bias"}, "lack bn3.bias"),
    (tensors | {"extra.weight": np.ones(1)}, "unknown"),
    (tensors | {"bn3.bias": np.ones(3)}, "shape"),
    (tensors | {"bn3.bias": np.full(64, np.nan)}, "NaN"),
  ]:
    with pytest.raises(InputError, match=words):
      import_mmt.translate(broken, "g.pth")


def test_another_network_is_refused():
  with pytest.raises(InputError, match=r"d\.pth is not a generator"):
    import_mmt.translate({"discriminator": {"conv1.weight": np.ones(4)}}, "d.pth")


@pytest.mark.parametrize(("depth", "count"), [(2, 22_930_992), (8, 51_260_976)])
def test_parameter_counts_match_the_release(depth, count):
  section = defaults.mmt().model
  section.mmt.update(depth=depth, classes=15, mask_input=False)
  shapes = jax.eval_shape(Model.build(section.to_dict()).init, jax.random.key(0))
  assert sum(x.size for x in jax.tree.leaves(shapes["generator"]["params"])) == count
