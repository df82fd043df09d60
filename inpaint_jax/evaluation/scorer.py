"""Runs the chosen metrics on batches, split over the devices."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from inpaint_jax import pictures, runtime, sharding
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import catalog, metrics
from inpaint_jax.frozen import inception, lpips, vgg

# The shortest side, and the most pixels, that each metric takes.
_LIMITS = {"ssim": (metrics.SSIM_WINDOW, math.inf), "lpips": (16, 2048 * 2048)}
MAX_PIXELS = 64_000_000

_SOURCES = {"lpips": (lpips.SOURCE, vgg.SOURCE), "inception": (inception.SOURCE,)}


class WeightFiles(NamedTuple):
  """Local files, published or converted, in place of the downloads."""

  vgg: str = ""
  lpips: str = ""
  inception: str = ""


class Scorer:
  """The metrics that can be computed, with their weights. Every host must make one.

  Attributes:
    names: the metrics that will be computed.
    missing: for each of the others, the reason.
  """

  def __init__(self, names: Sequence[str], files: WeightFiles):
    wanted = catalog.choose(names)
    self._weights, self.missing = load(wanted, files)
    if jax.process_count() > 1:  # Hosts that disagreed would wait for each other.
      here = np.array([name in self.missing for name in wanted])
      for host, column in np.argwhere(multihost_utils.process_allgather(here)):
        self.missing.setdefault(wanted[column], f"host {host} lacks its weights")
        self._weights.pop(catalog.METRICS[wanted[column]].network, None)
    self.names = tuple(name for name in wanted if name not in self.missing)

  def hashes(self) -> dict[str, str]:
    """The pinned SHA-256 of each published file behind the scores."""
    return {s.name: s.sha256 for network in self._weights for s in _SOURCES[network]}

  def padded(self, height: int, width: int) -> tuple[int, int]:
    """A frame that many sizes share, to save compiling. Networks allow no padding."""
    step = 1 if self._weights else 64
    return height + -height % step, width + -width % step

  def check_size(self, height: int, width: int) -> None:
    size = f"{width}x{height} px"
    if height * width > MAX_PIXELS:
      raise InputError(f"{size} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    for name in self.names:
      side, pixels = _LIMITS.get(name, (1, math.inf))
      if min(height, width) < side:
        raise InputError(
          f"{size} is too small for {name}, which needs {side} px a side"
        )
      if height * width > pixels:
        raise InputError(f"{size} is past the limit of {pixels:,} pixels for {name}")

  def __call__(
    self, batch: Mapping[str, jax.Array], classes: int = 0
  ) -> dict[str, Any]:
    """Each example's scores, still on the devices.

    Args:
      batch: "image" (uint8 [b h w 3]) and "samples" (uint8 [b n h w 3]), of which the
        first is scored. With n > 1 also "hole"; with `classes` also "hole", "label"
        and "segmentation" ([b h w]). In a `padded` frame, also "inside".
      classes: how many segmentation classes there are, or 0 for no mIoU.
    """
    return _compiled(self.names, classes)(self._device_weights, dict(batch))

  @functools.cached_property
  def _device_weights(self) -> Any:
    return sharding.replicate(self._weights)


def load(
  names: Sequence[str], files: WeightFiles
) -> tuple[dict[str, Any], dict[str, str]]:
  """The weights by network, and for each metric whose weights cannot be had, why."""
  loaders = {
    "lpips": lambda: lpips.load(files.lpips, files.vgg),
    "inception": lambda: inception.load(files.inception),
  }
  weights = {}
  missing: dict[str, str] = {}
  for network, loader in loaders.items():
    if users := [name for name in names if catalog.METRICS[name].network == network]:
      try:
        weights[network] = loader()
      except (InputError, OSError) as error:
        missing |= dict.fromkeys(users, str(error))
  return weights, missing


@functools.cache
def _compiled(names: tuple[str, ...], classes: int) -> Any:
  measure = functools.partial(_measure, names, classes)
  return runtime.jit(measure, out_shardings=sharding.replicated())


def _measure(
  names: tuple[str, ...], classes: int, weights: Any, batch: dict[str, jax.Array]
) -> dict[str, jax.Array]:
  truth, samples = batch["image"], batch["samples"]
  filled, several = samples[:, 0], samples.shape[1] > 1

  def perceptual(x: jax.Array, y: jax.Array) -> jax.Array:
    return lpips.distance(weights["lpips"], *map(pictures.from_uint8, (x, y)))

  of_pixels = {"psnr": metrics.psnr, "ssim": metrics.ssim, "l1": metrics.l1}
  scores = {
    name: metric(truth, filled, batch.get("inside"))
    for name, metric in of_pixels.items()
    if name in names
  }
  if "lpips" in weights:
    scores["lpips"] = perceptual(truth, filled)
  if "inception" in weights:
    sides = [
      inception.features(weights["inception"], pictures.from_uint8(x))
      for x in (truth, filled)
    ]
    scores["features"] = jnp.stack(sides, 1)
  if several:
    mean = jnp.round(samples.astype(jnp.float32).sum(1) / samples.shape[1])
    scores["psnr_of_mean"] = metrics.psnr(truth, mean)
    scores["diversity"] = metrics.diversity(samples, batch["hole"])
  if several and "lpips" in weights:
    in_turn = samples.swapaxes(0, 1)
    gaps = jax.lax.map(lambda pair: perceptual(*pair), (in_turn[1:], in_turn[:-1]))
    scores["diversity_lpips"] = gaps.mean(0)
  if classes:
    count = functools.partial(
      metrics.overlap, batch["label"], batch["segmentation"], classes
    )
    scores["miou"] = count(jnp.ones_like(batch["hole"]))
    scores["miou_hole"] = count(batch["hole"])
  return scores
