"""Winograd's F(4x4, 3x3): a 3x3 convolution in a quarter of the multiplications.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016.
"""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from inpaint_jax.ops.linear import einsum

_OUT, _TILE = 4, 6


def _transforms() -> tuple[np.ndarray, ...]:
  """Toom-Cook matrices for the input, the kernel and the output, on both axes."""

  def evaluate(terms: int) -> np.ndarray:
    finite = np.vander([0, 1, -1, 2, -0.5], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])  # The last point is infinity.

  matrices = np.linalg.inv(evaluate(_TILE)).T, evaluate(3), evaluate(_OUT).T
  return tuple(np.kron(m, m).astype(np.float32) for m in matrices)


def pays(x: Array, kernel: Array, stride: int) -> bool:
  """Narrow layers lose more to transforms than they save; bfloat16 is too coarse."""
  wide = min(kernel.shape[2:]) >= 128 and x.size // x.shape[-1] >= 1024
  fits = kernel.shape[:2] == (3, 3) and stride == 1 and x.dtype == jnp.float32
  return wide and fits and jax.default_backend() == "cpu"


@jax.jit
def transform(kernel: Array) -> Array:
  flat = einsum("pt,tn->pn", jnp.asarray(_transforms()[1]), kernel.reshape(9, -1))
  return flat.reshape(-1, *kernel.shape[2:])


def conv(
  x: Array, transformed: Array, dilation: int, padding: tuple[int, int]
) -> Array:
  to_input, _, to_output = map(jnp.asarray, _transforms())
  d, (top, left) = dilation, padding
  h, w = x.shape[1] + 2 * (top - d), x.shape[2] + 2 * (left - d)
  rows, columns = -(-h // (d * _OUT)) * _OUT, -(-w // (d * _OUT)) * _OUT
  pads = (top, top + rows * d - h), (left, left + columns * d - w)
  x = jnp.pad(x, ((0, 0), *pads, (0, 0)))
  # A dilated convolution is d * d plain ones on interleaved grids.
  x = rearrange(x, "b (h i) (w j) c -> b h i w j c", i=d, j=d)
  tiles = jnp.stack(
    [
      x[:, i : i + rows - _OUT + 1 : _OUT, :, j : j + columns - _OUT + 1 : _OUT]
      for i, j in np.ndindex(_TILE, _TILE)
    ]
  )
  b, c = x.shape[0], x.shape[-1]
  tiles = einsum("pt,tn->pn", to_input, tiles.reshape(_TILE**2, -1))
  products = einsum("pni,pio->pno", tiles.reshape(_TILE**2, -1, c), transformed)
  y = einsum("tp,pn->tn", to_output, products.reshape(_TILE**2, -1))
  y = y.reshape(_OUT, _OUT, b, rows // _OUT, d, columns // _OUT, d, -1)
  return rearrange(y, "u v b h i w j c -> b (h u i) (w v j) c")[:, :h, :w]
