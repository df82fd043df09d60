"""The gradient of a convolution's kernel, in the forms that a CPU runs fast.

Each function takes the input `x`, the output's gradient `g`, and the convolution's
`pads` and kernel `size` for rows and columns.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from inpaint_jax.ops.linear import Pads, correlate, einsum

_WIDE = 96  # Channels in and out from which a matrix product is the faster form.
_LANES = 8  # The batch from which a bfloat16 convolution is at full speed.


def gradient(
  x: Array, g: Array, pads: Pads, size: tuple[int, int], stride: int, dilation: int
) -> Array:
  if stride == 1 and min(x.shape[-1], g.shape[-1]) >= _WIDE:
    return _by_product(x, g, pads, size, dilation)
  # Across several devices, bands would move between them.
  if x.dtype == jnp.bfloat16 and len(x) < _LANES and jax.device_count() == 1:
    x, g = _in_bands(_padded(x, pads), g, stride, (size[0] - 1) * dilation + 1)
    pads = [(0, 0)] * 2
  elif x.shape[1] < g.shape[1] or x.shape[2] < g.shape[2]:
    # A window wider than its input would run as a naive loop.
    x, pads = _padded(x, pads), [(0, 0)] * 2
  # Batch and channels trade places. The barriers keep XLA from undoing that.
  x, g = lax.optimization_barrier((x.transpose(3, 1, 2, 0), g.transpose(1, 2, 0, 3)))
  taps = correlate(x, g, (dilation, dilation), stride, pads)
  return lax.optimization_barrier(taps)[:, : size[0], : size[1]].transpose(1, 2, 0, 3)


def _padded(x: Array, pads: Pads) -> Array:
  """Negative pads trim."""
  edges = [(*pad, 0) for pad in ((0, 0), *pads, (0, 0))]
  return lax.pad(x, jnp.zeros((), x.dtype), edges)


def _by_product(
  x: Array, g: Array, pads: Pads, size: tuple[int, int], dilation: int
) -> Array:
  """`x` shifted to each row of the kernel, times `g` shifted to each column."""
  (height, width), (left, _) = (g.shape[1], x.shape[2]), pads[1]
  down, across = (range(0, n * dilation, dilation) for n in size)
  x = _padded(x, [pads[0], (0, 0)]).transpose(3, 0, 1, 2)
  g = _padded(g, [(0, 0), (across[-1] - left, width + left - g.shape[2])])
  rows = jnp.concatenate([x[:, :, i : i + height] for i in down])
  columns = jnp.concatenate([g[:, :, j : j + width] for j in reversed(across)], -1)
  flat = lax.optimization_barrier((lax.collapse(rows, 1), lax.collapse(columns, 0, 3)))
  taps = einsum("in,no->io", *flat)
  return taps.reshape(size[0], len(x), size[1], -1).swapaxes(1, 2)


def _in_bands(x: Array, g: Array, stride: int, reach: int) -> tuple[Array, Array]:
  """Cuts each picture into bands of rows, which make the batch larger."""
  bands = min(-(-_LANES // len(x)), g.shape[1])
  rows = -(-g.shape[1] // bands)
  spare = bands * rows - g.shape[1]
  x, g = _padded(x, [(0, spare * stride), (0, 0)]), _padded(g, [(0, spare), (0, 0)])
  step, height = rows * stride, (rows - 1) * stride + reach
  x = jnp.concatenate([x[:, i * step : i * step + height] for i in range(bands)])
  return x, jnp.concatenate(jnp.split(g, bands, axis=1))
