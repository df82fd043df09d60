"""The convolutions of VGG-16 (Simonyan and Zisserman 2015), trained on ImageNet."""

from collections.abc import Sequence

import jax
from jaxtyping import Array, Float

from inpaint_jax import ops
from inpaint_jax.errors import InputError
from inpaint_jax.frozen import convert, hub
from inpaint_jax.frozen.layers import Params, conv, normalize

__all__ = ["LAYERS", "SOURCE", "features", "load", "normalize", "random"]

SOURCE = hub.Source(
  name="vgg16",
  repository="timm/vgg16.tv_in1k",
  filename="model.safetensors",
  sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
  revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
)
WIDTHS = (64, 128, 256, 512, 512)
_DEPTHS = (2, 2, 3, 3, 3)


def _block(block: int, depth: int) -> list[str]:
  pairs = [(f"conv{block}_{i}", f"relu{block}_{i}") for i in range(1, depth + 1)]
  return [name for pair in pairs for name in pair] + [f"pool{block}"]


# In order, so that a layer's position is its index in PyTorch's `features`.
LAYERS = tuple(name for i, n in enumerate(_DEPTHS, 1) for name in _block(i, n))
_CONVS = tuple(name for name in LAYERS if name.startswith("conv"))


def load(path: str = "") -> convert.Weights:
  return hub.load(SOURCE, _shapes(), _convert, path)


def random(seed: int) -> convert.Weights:
  return convert.random_weights(_shapes(), seed)


def features(
  weights: Params, x: Float[Array, "b h w 3"], layers: Sequence[str]
) -> dict[str, Array]:
  """The named activations of `x`, which is fed as given (see `normalize`)."""
  if unknown := [name for name in layers if name not in LAYERS]:
    raise InputError(f"VGG-16 has no layer {unknown[0]}; it has {', '.join(LAYERS)}")
  found = {}
  for name in LAYERS[: max(map(LAYERS.index, layers), default=-1) + 1]:
    if name in _CONVS:
      x = conv(weights, name, x)
    else:
      x = jax.nn.relu(x) if name.startswith("relu") else ops.max_pool(x)
    found[name] = x
  return {name: found[name] for name in layers}


def _shapes() -> convert.Shapes:
  outputs = [w for w, depth in zip(WIDTHS, _DEPTHS, strict=True) for _ in range(depth)]
  shapes: convert.Shapes = {}
  for name, i, o in zip(_CONVS, [3, *outputs[:-1]], outputs, strict=True):
    shapes |= convert.layer_shapes(name, 3, 3, i, o)
  return shapes


def _convert(state: convert.StateDict) -> convert.Weights:
  weights: convert.Weights = {}
  for name in _CONVS:
    weights |= state.layer(name, f"features.{LAYERS.index(name)}")
  state.finish(unused=("pre_logits.", "head."))
  return weights
