"""The terms of a generator's loss (TransInpaint eq. 9-11, MMT eq. 3-4).

To add one, write a function of a `Scene`, list it in `TERMS`, and give it a weight
under `generator.weights` in a config. A term returns None if the model lacks its input.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from inpaint_jax import edges, losses
from inpaint_jax.frozen import vgg
from inpaint_jax.nets.prediction import Prediction


@dataclasses.dataclass
class Scene:
  """One forward pass and its targets. Pictures are in [0, 1], as in both papers."""

  config: ConfigDict  # The `generator` section.
  prediction: Prediction
  truth: Array
  hole: Array  # With a channel axis.
  label: Array | None
  true_latent: Callable[[], Array]
  vgg_weights: Any
  dtype: Any

  @functools.cached_property
  def output(self) -> Array:
    return self.prediction.image / 2 + 0.5

  @functools.cached_property
  def composite(self) -> Array:
    return jnp.where(self.hole, self.output, self.truth)

  @functools.cached_property
  def edges(self) -> Array:
    return edges.canny(self.truth, self.config.canny_sigma)

  @functools.cached_property
  def features(self) -> list[dict[str, Array]]:
    """VGG's features of the truth, then of each picture that is compared with it."""
    config = self.config.vgg

    def of(x: Array) -> dict[str, Array]:
      x = (vgg.normalize(x) if config.normalize else x).astype(self.dtype)
      return vgg.features(self.vgg_weights, x, (*config.perceptual, *config.style))

    return [of(getattr(self, name)) for name in ("truth", *config.pictures)]


def valid(scene: Scene) -> Array:
  return losses.l1(scene.output, scene.truth, ~scene.hole)


def hole(scene: Scene) -> Array:
  return losses.l1(scene.output, scene.truth, scene.hole)


def log_error(scene: Scene) -> Array:
  return losses.log_error(scene.composite, scene.truth)


def coarse(scene: Scene) -> Array | None:
  """As printed, this compares x_CT with the output, which leaves B with no target."""
  x = scene.prediction.coarse
  return None if x is None else losses.l1(x / 2 + 0.5, scene.truth)


def commitment(scene: Scene) -> Array | None:
  latent = scene.prediction.latent
  return None if latent is None else losses.commitment(latent, scene.true_latent())


def _feature_distance(scene: Scene, layers: tuple[str, ...], of: Callable) -> Array:
  truth, *others = scene.features
  terms = [losses.l1(of(x[name]), of(truth[name])) for x in others for name in layers]
  return jnp.array(terms).sum()


def perceptual(scene: Scene) -> Array:
  return _feature_distance(scene, scene.config.vgg.perceptual, lambda x: x)


def style(scene: Scene) -> Array:
  return _feature_distance(scene, scene.config.vgg.style, losses.gram)


def tv(scene: Scene) -> Array:
  return losses.total_variation(scene.output * scene.hole)


def _over_scales(scales: tuple[Array, ...], target: Array, loss: Callable) -> Array:
  rates = [target.shape[1] // logits.shape[1] for logits in scales]
  terms = [loss(x, target[:, ::r, ::r]) for x, r in zip(scales, rates, strict=True)]
  return jnp.array(terms).mean()


def segmentation(scene: Scene) -> Array | None:
  def loss(logits: Array, label: Array) -> Array:
    return losses.cross_entropy(logits, label, label < logits.shape[-1])

  if scene.label is None or not scene.prediction.segmentation:
    return None
  return _over_scales(scene.prediction.segmentation, scene.label.astype(int), loss)


def edge_entropy(scene: Scene) -> Array | None:
  def loss(logits: Array, target: Array) -> Array:
    return losses.edge_entropy(logits[..., 0], target, scene.config.balance_edges)

  scales = scene.prediction.edges
  return _over_scales(scales, scene.edges, loss) if scales else None


TERMS: dict[str, Callable[[Scene], Array | None]] = {
  "valid": valid,
  "hole": hole,
  "log_error": log_error,
  "coarse": coarse,
  "commitment": commitment,
  "perceptual": perceptual,
  "style": style,
  "tv": tv,
  "segmentation": segmentation,
  "edges": edge_entropy,
}
NEED_VGG = ("perceptual", "style")
