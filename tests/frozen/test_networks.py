"""The frozen networks against PyTorch's.

`references.npz` holds PyTorch's outputs on scikit-image's astronaut, for the published
weights and for seeded ones, and the shapes of the published tensors. Running this file
writes it again; that and the slow tests need torch, torchvision, transformers, timm,
lpips and pytorch-fid.
"""

import copy
import functools
import json
import math
import zlib
from pathlib import Path
from unittest import mock

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from skimage import data

from inpaint_jax import runtime
from inpaint_jax.errors import InputError
from inpaint_jax.frozen import convert, detr, hub, inception, lpips, pth, vgg

REFERENCES = Path(__file__).with_name("references.npz")
MODULES = {"vgg": vgg, "detr": detr, "lpips": lpips, "inception": inception}
VGG_LAYERS = ("conv1_1", "relu2_2", "pool3", "relu5_3")


def astronaut():
  """Two crops in [-1, 1], neither square nor a multiple of any stride."""
  photo = data.astronaut()[::3, ::3]
  return np.stack([photo[:150, :171], photo[21:, ::-1]]).astype(np.float32) / 127.5 - 1


def photos(height, width):
  resized = [
    np.asarray(Image.fromarray(photo).resize((width, height)))
    for photo in (data.astronaut(), data.chelsea(), data.coffee())
  ]
  return np.stack(resized).astype(np.float32) / 127.5 - 1


def seeded(shapes, gain):
  """A state dict that keeps activations near one. No bias or norm is trivial."""

  def draw(name, shape):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    values = rng.random(shape, np.float32) - np.float32(0.5)
    if name.startswith("lin"):
      return values + np.float32(0.5)
    if len(shape) > 1:
      return values * math.sqrt(12 * gain / math.prod(shape[1:]))
    return values / 5 + name.endswith(("weight", "running_var"))

  return {name: np.asarray(draw(name, tuple(shape))) for name, shape in shapes.items()}


def seeded_state(name, shapes):
  return seeded(shapes[name], gain=1 if name == "detr" else 2)


def seeded_weights(name, shapes):
  weights = MODULES[name]._convert(convert.StateDict(seeded_state(name, shapes)))
  return weights | seeded_weights("vgg", shapes) if name == "lpips" else weights


def in_jax(name, weights, x):
  def outputs(weights, x):
    if name == "vgg":
      return list(
        vgg.features(weights, vgg.normalize(x / 2 + 0.5), VGG_LAYERS).values()
      )
    if name == "lpips":
      return [lpips.distance(weights, x, jnp.roll(x, 1, 0).at[:, :40].set(x[:, :40]))]
    return (
      [inception.features(weights, x)]
      if name == "inception"
      else detr.apply(weights, x)
    )

  return [np.asarray(y) for y in runtime.jit(outputs)(weights, x)]


@functools.cache
def torch_model(name):
  """With the published weights, but for Inception's."""
  torch = pytest.importorskip("torch")
  models = pytest.importorskip("torchvision.models")
  if name == "detr":
    pytest.importorskip("timm")
    detector = pytest.importorskip("transformers").DetrForObjectDetection
    return detector.from_pretrained(detr.SOURCE.repository).eval()
  if name == "inception":
    fid = pytest.importorskip("pytorch_fid.inception")
    with (
      mock.patch.object(fid, "load_state_dict_from_url"),
      mock.patch.object(torch.nn.Module, "load_state_dict"),
    ):
      return fid.fid_inception_v3().eval()
  if name == "lpips":
    package = pytest.importorskip("lpips")
    with (
      mock.patch.object(models, "vgg16", lambda **_: torch_model("vgg")),
      # PyTorch refuses the old format of the package's own file.
      mock.patch.object(torch, "load", lambda f, **_: as_tensors(pth.read(f))),
    ):
      return package.LPIPS(net="vgg", verbose=False)
  model = models.vgg16().eval()
  del model.classifier
  model.load_state_dict(as_tensors(published_state("vgg")))
  return model


def as_tensors(state):
  import torch

  return {key: torch.tensor(value) for key, value in state.items()}


def published_state(name):
  if name == "inception":
    return torch_model(name).state_dict()
  with MODULES[name].SOURCE.fetch() as path:
    state = (pth.read if name == "lpips" else safetensors.numpy.load_file)(path)
  return {k: v for k, v in state.items() if not k.startswith(("pre_logits", "head"))}


def seeded_torch_model(name, shapes):
  model, state = (
    copy.deepcopy(torch_model(name)),
    as_tensors(seeded_state(name, shapes)),
  )
  if name == "detr":  # Only `from_pretrained` knows the published names.
    return (
      type(model).from_pretrained(None, config=model.config, state_dict=state).eval()
    )
  if name == "lpips":
    trunk = seeded_torch_model("vgg", shapes).features
    for part in model.net.children():
      for index, layer in part.named_children():
        layer.load_state_dict(trunk[int(index)].state_dict())
  model.load_state_dict(state, strict=name != "lpips")
  return model


def in_torch(name, model, x):
  import torch
  from torchvision.transforms.functional import normalize

  x = torch.tensor(x).permute(0, 3, 1, 2)
  standard = normalize(x / 2 + 0.5, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
  with torch.no_grad():
    if name == "vgg":
      ends = [vgg.LAYERS.index(layer) + 1 for layer in VGG_LAYERS]
      outputs = [model.features[:end](standard).permute(0, 2, 3, 1) for end in ends]
    elif name == "detr":
      found = model(pixel_values=standard)
      outputs = [found.logits, found.pred_boxes, found.last_hidden_state]
    elif name == "lpips":
      other = torch.cat([x[:, :, :40], x.roll(1, 0)[:, :, 40:]], 2)
      outputs = [model(x, other).flatten()]
    else:
      from pytorch_fid import inception as fid

      with mock.patch.object(fid, "fid_inception_v3", lambda: model):
        outputs = [fid.InceptionV3().eval()(x / 2 + 0.5)[0].flatten(1)]
  return [y.numpy() for y in outputs]


def sample(outputs):
  """A few hundred values from all over each output."""
  spots = np.random.default_rng(0).random(256)
  return np.stack([y.ravel()[(spots * y.size).astype(int)] for y in outputs])


@pytest.fixture(scope="module")
def stored():
  with np.load(REFERENCES) as file:
    return dict(file) | {"shapes": json.loads(file["shapes"].item())}


@pytest.mark.parametrize("name", MODULES)
def test_seeded_weights_give_pytorchs_stored_outputs(name, stored):
  weights = seeded_weights(name, stored["shapes"])
  found = sample(in_jax(name, weights, astronaut()))
  np.testing.assert_allclose(found, stored[f"seeded_{name}"], atol=1e-4, rtol=1e-4)
  stand_ins = MODULES[name].random(0)
  assert {k: v.shape for k, v in stand_ins.items()} == {
    k: v.shape for k, v in weights.items()
  }


@pytest.mark.parametrize("name", ["vgg", "detr"])
def test_published_weights_give_pytorchs_stored_outputs(name, stored):
  if not hub.cached_path(MODULES[name].SOURCE).exists():
    pytest.skip("the published weights have not been downloaded")
  found = sample(in_jax(name, MODULES[name].load(), astronaut()))
  np.testing.assert_allclose(found, stored[f"published_{name}"], atol=1e-3)


def test_vgg_keeps_the_dtype_and_names_an_unknown_layer():
  x = jnp.ones((1, 8, 8, 3), jnp.bfloat16)
  first = {k: v for k, v in vgg.random(0).items() if k.startswith("conv1")}
  found = vgg.features(first, vgg.normalize(x), ["pool1"])["pool1"]
  assert (found.shape, found.dtype) == ((1, 4, 4, 64), jnp.bfloat16)
  with pytest.raises(InputError, match="no layer relu3_4"):
    vgg.features(first, x, ["relu3_4"])


@pytest.mark.slow
@pytest.mark.parametrize("size", [(256, 256), (512, 512), (333, 417)])
@pytest.mark.parametrize("name", MODULES)
def test_matches_pytorch_on_photos(name, size, stored):
  model = torch_model(name)
  if (
    name == "inception"
  ):  # On seeded weights: its published file is not on a model hub.
    model = seeded_torch_model(name, stored["shapes"])
    weights = seeded_weights(name, stored["shapes"])
  else:
    weights = MODULES[name].load()
  x = photos(*size)
  # In float64, since PyTorch's own rounding moves DETR's logits by nearly 1e-3.
  expected = in_torch(name, copy.deepcopy(model).double(), x.astype(np.float64))
  for ours, theirs in zip(in_jax(name, weights, x), expected, strict=True):
    print(
      name, size, f"{np.abs(ours - theirs).max():.1e} of {np.abs(theirs).max():.3g}"
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=0)


def write_references():
  shapes = {
    name: {key: list(value.shape) for key, value in published_state(name).items()}
    for name in MODULES
  }
  models = {f"seeded_{name}": seeded_torch_model(name, shapes) for name in MODULES}
  models |= {f"published_{name}": torch_model(name) for name in ("vgg", "detr")}
  outputs = {
    key: sample(in_torch(key.partition("_")[2], model, astronaut()))
    for key, model in models.items()
  }
  np.savez_compressed(REFERENCES, shapes=json.dumps(shapes).encode(), **outputs)


if __name__ == "__main__":
  write_references()
