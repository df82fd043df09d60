"""Scores of single 8-bit pictures. No picture's score depends on its batch."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Integer, Shaped

SSIM_WINDOW = 11
_SSIM_SIGMA = 1.5

Pictures = Shaped[Array, "b h w 3"]
# Where each picture lies, if it has been padded below and to the right.
Inside = Bool[Array, "b h w"] | None


def psnr(
  truth: Pictures, filled: Pictures, inside: Inside = None
) -> Float[Array, " b"]:
  """In dB, over the whole picture; infinite where the two are the same."""
  error = (_difference(truth, filled) ** 2).mean(3).mean((1, 2), where=inside)
  return 10 * jnp.log10(255.0**2 / error)


def l1(truth: Pictures, filled: Pictures, inside: Inside = None) -> Float[Array, " b"]:
  """The mean absolute error, as a share of the full range."""
  return jnp.abs(_difference(truth, filled)).mean(3).mean((1, 2), where=inside) / 255


def ssim(
  truth: Pictures, filled: Pictures, inside: Inside = None
) -> Float[Array, " b"]:
  """Wang et al. 2004, eq. 13, wherever the window lies wholly inside the picture."""
  c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
  whole = None if inside is None else inside[:, SSIM_WINDOW - 1 :, SSIM_WINDOW - 1 :]

  def shortfall(pair: tuple[Array, Array]) -> Array:
    # Sums and differences need four blurs, not five, and lose less to cancellation.
    x, y = (image.astype(jnp.float32) for image in pair)
    total, gap = x + y - 255, x - y
    total, gap, total2, gap2 = _blur(jnp.stack([total, gap, total**2, gap**2]))
    spread, gap_spread = total2 - total**2, gap2 - gap**2
    luminance = 1 - 2 * gap**2 / ((total + 255) ** 2 + gap**2 + 2 * c1)
    structure = 1 - 2 * gap_spread / (spread + gap_spread + 2 * c2)
    return jnp.mean(1 - luminance * structure, (1, 2), where=whole)

  # One channel at a time, to bound the memory that a large photo takes. Averaging
  # the shortfall from one makes an untouched picture score exactly one.
  planes = (jnp.moveaxis(truth, -1, 0), jnp.moveaxis(filled, -1, 0))
  return 1 - jax.lax.map(shortfall, planes).mean(0)


def diversity(
  samples: Shaped[Array, "b n h w 3"], hole: Bool[Array, "b h w"]
) -> Float[Array, " b"]:
  """The mean absolute difference in the hole between each sample and the next."""
  gaps = jnp.abs(_difference(samples[:, 1:], samples[:, :-1])).mean((1, 4))
  return gaps.sum((1, 2), where=hole) / jnp.maximum(hole.sum((1, 2)), 1) / 255


def overlap(
  label: Integer[Array, "b h w"],
  predicted: Integer[Array, "b h w"],
  classes: int,
  where: Bool[Array, "b h w"],
) -> Integer[Array, "b 2 classes"]:
  """Each class's intersection and union in pixels. Labels past `classes` are void."""
  label = label.astype(jnp.int32)
  counted = (where & (label < classes))[..., None]
  true, found = (
    counted & (x[..., None] == jnp.arange(classes)) for x in (label, predicted)
  )
  return jnp.stack([true & found, true | found], 1).sum((2, 3))


def _difference(x: Array, y: Array) -> Array:
  return x.astype(jnp.float32) - y.astype(jnp.float32)


def _blur(x: Array) -> Array:
  """Shifted sums: exact float32 on every platform, where a convolution may not be."""
  offsets = np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2
  taps = np.exp(-(offsets**2) / 2 / _SSIM_SIGMA**2)
  for axis in (x.ndim - 2, x.ndim - 1):
    length = x.shape[axis] - SSIM_WINDOW + 1
    terms = [
      float(tap) * jax.lax.slice_in_dim(x, i, i + length, axis=axis)
      for i, tap in enumerate(taps / taps.sum())
    ]
    x = jax.lax.optimization_barrier(sum(terms[1:], terms[0]))
  return x
