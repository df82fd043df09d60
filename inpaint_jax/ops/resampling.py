"""Pooling and resizing."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array, lax
from jaxtyping import Float


def _cells(x: Array, window: int) -> Array:
  h, w = (side - side % window for side in x.shape[1:3])
  return rearrange(x[:, :h, :w], "b (h i) (w j) c -> b h i w j c", i=window, j=window)


def avg_pool(x: Float[Array, "b h w c"], window: int) -> Float[Array, "b i j c"]:
  cells = _cells(x, window)
  if window != 2:
    return cells.mean((2, 4))
  rows = cells[:, :, 0].astype(jnp.float32) + cells[:, :, 1]  # A CPU reduces slowly.
  return ((rows[..., 0, :] + rows[..., 1, :]) / 4).astype(x.dtype)


def max_pool(
  x: Float[Array, "b h w c"],
  window: int = 2,
  stride: int | None = None,
  padding: int = 0,
) -> Float[Array, "b i j c"]:
  stride = stride or window
  if stride == window and not padding:  # Its gradient is far faster than a window's.
    return _cells(x, window).max((2, 4))
  pads = ((0, 0), (padding, padding), (padding, padding), (0, 0))
  windows, strides = (1, window, window, 1), (1, stride, stride, 1)

  def shifted(x: Array) -> Array:  # Three times as fast on a CPU.
    x = jnp.pad(x, pads, constant_values=-jnp.inf)
    h, w = (side - window + 1 for side in x.shape[1:3])
    corners = np.ndindex(window, window)
    taps = [x[:, i : i + h : stride, j : j + w : stride] for i, j in corners]
    return functools.reduce(jnp.maximum, taps)

  def plain(x: Array) -> Array:
    return lax.reduce_window(x, -jnp.inf, lax.max, windows, strides, pads)

  return lax.platform_dependent(x, cpu=shifted, default=plain)


def _double(x: Array, axis: int) -> Array:
  n = x.shape[axis]
  padded = jnp.pad(x, [(int(a == axis),) * 2 for a in range(x.ndim)], mode="edge")
  halves = [
    0.75 * x + 0.25 * lax.slice_in_dim(padded, start, start + n, axis=axis)
    for start in (0, 2)
  ]
  return lax.collapse(jnp.stack(halves, axis + 1), axis, axis + 2)


def resize(
  x: Float[Array, "b h w c"], size: tuple[int, ...]
) -> Float[Array, "b i j c"]:
  """Bilinear with half-pixel centres and no antialiasing, as in PyTorch."""
  b, h, w, c = x.shape
  if tuple(size) == (2 * h, 2 * w):
    return _double(_double(x, 1), 2)
  return jax.image.resize(x, (b, *size, c), "bilinear", antialias=False)
