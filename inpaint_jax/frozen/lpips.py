"""LPIPS v0.1 on VGG-16 (Zhang et al. 2018)."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from inpaint_jax.frozen import convert, hub, vgg
from inpaint_jax.frozen.layers import Params, normalize

SOURCE = hub.Package(
  name="lpips",
  repository="lpips",
  filename="lpips/weights/v0.1/vgg.pth",
  sha256="a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
)
_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3")
_HEADS: convert.Shapes = {
  f"{layer}.head": (width,) for layer, width in zip(_LAYERS, vgg.WIDTHS, strict=True)
}


def load(path: str = "", vgg_path: str = "") -> convert.Weights:
  """The published heads together with the VGG-16 under them."""
  hub.check_published(SOURCE, path)
  hub.check_published(vgg.SOURCE, vgg_path)
  return hub.load(SOURCE, _HEADS, _convert, path) | vgg.load(vgg_path)


def random(seed: int) -> convert.Weights:
  return convert.random_weights(_HEADS, seed) | vgg.random(seed)


def distance(
  weights: Params, x: Float[Array, "b h w 3"], y: Float[Array, "b h w 3"]
) -> Float[Array, " b"]:
  """The distance between two pictures in [-1, 1]; zero if they are the same."""

  def directions(image: Array) -> list[Array]:
    # LPIPS's own shift and scale are ImageNet's, restated for [-1, 1].
    found = vgg.features(weights, normalize(image / 2 + 0.5), _LAYERS)
    return [
      f / (jnp.linalg.norm(f, axis=-1, keepdims=True) + 1e-10) for f in found.values()
    ]

  layers = zip(_HEADS, directions(x), directions(y), strict=True)
  terms = [((a - b) ** 2 * weights[head]).sum(-1).mean((1, 2)) for head, a, b in layers]
  return jnp.stack(terms).sum(0)


def _convert(state: convert.StateDict) -> convert.Weights:
  heads = {
    head: state.take(f"lin{i}.model.1.weight").ravel() for i, head in enumerate(_HEADS)
  }
  state.finish()
  return heads
