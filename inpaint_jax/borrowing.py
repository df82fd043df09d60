"""Gives a smooth fill the texture of the photo around it, with no weights.

A network trained on pixel losses predicts the mean of what a hole could hold, which is
a blur. Here each patch of the fill takes the finer octaves of a known patch that is
like it, and keeps its own colours.
"""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from inpaint_jax import ops

Planes = Float[Array, "c h w"]  # A CPU is slow over a short last axis.
Corners = Int[Array, "rows columns 2"]

SIDE = 32  # Of a patch, in pixels. Neighbours overlap by half.
_CELL = 4  # Patches are compared and placed in cells of this many pixels.
_CELLS = SIDE // _CELL

# Weights against a squared difference in colour, where black to white is 2.
_KNOWN = 4.0  # What a known cell counts beyond a filled one.
_ROUGHNESS = 1.2
_UNKNOWN = 0.6  # Of a source that is itself hole where the target needs it.
_DISTANCE = 2e-4  # Of a squared cell.

_apart = lax.optimization_barrier  # Keeps XLA from fusions that do not vectorise.


def add(
  fill: Float[Array, "h w 3"], hole: Bool[Array, "h w"], strength: float
) -> Float[Array, "h w 3"]:
  """`fill` with borrowed texture, of at most `strength` times the rim's roughness."""
  fine = jnp.concatenate([_apart(fill).transpose(2, 0, 1), hole[None]])
  cells = _scaled(fine, 1 / _CELL)
  soft, softer = _scaled(cells, _CELL), _scaled(_scaled(cells, 1 / 4), 4)

  energy = jnp.abs((fine - soft)[:3].mean(0))
  root = _spread(jnp.sqrt(energy), ~hole)  # The root keeps edges from dominating.
  corners = _match(jnp.concatenate([cells[:3], _ROUGHNESS * root]), cells[3:])

  def swapped(sharp: Planes, blurred: Planes, cell: int) -> Planes:
    band = sharp[:3] - blurred[:3]
    # Within a wavelength of the rim, the network's own band is the better one.
    return blurred[3] ** 2 * (_quilt(band, corners, cell) - band)

  change = swapped(fine, soft, _CELL) + _scaled(swapped(cells, softer, 1), _CELL)
  limit = strength * _scaled(root**2, _CELL) + 1e-6
  textured = fine[:3] + limit * jnp.tanh(change / limit)
  return _apart(jnp.where(hole, textured, fine[:3])).transpose(1, 2, 0)


def _scaled(x: Planes, factor: float) -> Planes:
  c, h, w = x.shape
  return jax.image.resize(x, (c, int(h * factor), int(w * factor)), "linear")


def _spread(x: Float[Array, "h w"], known: Bool[Array, "h w"]) -> Planes:
  """For each cell, the mean of the known `x`, in which the nearest count most."""
  both = _scaled(jnp.stack([x * known, known]), 1 / _CELL)
  radii = np.float32([1, 3, 9, 27])[:, None, None]

  def kernels(n: int) -> Array:
    gaps = np.arange(n)[:, None] - np.arange(n)
    bells = np.exp(-((gaps / radii) ** 2) / 2).clip(1e-12) / radii**3
    return jnp.asarray(bells, jnp.float32)

  rows, columns = map(kernels, both.shape[1:])
  sums = ops.einsum("rcyw,rxw->cyx", ops.einsum("ryh,chw->rcyw", rows, both), columns)
  return sums[:1] / sums[1:].clip(1e-30)


def _windows(x: Planes, stride: int) -> Float[Array, "features rows columns"]:
  """Every patch of `x`, less its outermost cells, which fade out when it is laid."""
  for axis in (2, 1):
    stop = x.shape[axis] - _CELLS + 1
    inner = range(1, _CELLS - 1)
    x = jnp.concatenate([lax.slice_in_dim(x, i, stop + i, stride, axis) for i in inner])
  return x


def _match(looks: Planes, hole: Planes) -> Corners:
  """The corner of the source for each target. Targets overhang the picture by half."""
  half, weight, squares = _CELLS // 2, 1 + _KNOWN * (1 - hole), (looks**2).sum(0)[None]

  def targets(*planes: Array) -> Array:
    margins = (0, 0), (half, half), (half, half)
    padded = jnp.pad(jnp.concatenate(planes), margins, mode="edge")
    return _windows(padded, half) / (_CELLS - 2) ** 2

  # The weighted squared difference, multiplied out, and the penalty for holes.
  wanted = targets(-2 * weight * looks, weight, _UNKNOWN * hole)
  offered = _windows(jnp.concatenate([looks, squares, hole]), 1)
  cost = _apart(ops.einsum("fab,fyx->abyx", wanted, offered))
  cost += targets(weight * squares).sum(0)[..., None, None]

  a, b, y, x = jnp.indices(cost.shape, sparse=True)
  down, across = y - half * (a - 1), x - half * (b - 1)
  cost = cost + _apart(_DISTANCE * down**2) + _apart(_DISTANCE * across**2)
  # Favouring the same scattered shifts everywhere makes neighbours copy neighbours.
  # Otherwise a flat fill would tile itself with its one best source.
  scatter = ((193 * down + 105) * across + 110 * down + 128) & 255
  cost *= 1 + scatter / 256
  row = cost.min(3).argmin(2)  # On a CPU, `min` is many times faster than `argmin`.
  column = jnp.take_along_axis(cost, row[..., None, None], 2)[:, :, 0].argmin(2)
  return jnp.dstack([row, column])


def _quilt(band: Planes, corners: Corners, cell: int) -> Planes:
  """Lays the sources over their targets. The squares of the fades add to one."""
  side = cell * _CELLS

  def cut(corner: Array) -> Array:
    return lax.dynamic_slice(band, (0, *(cell * corner)), (3, side, side))

  fade = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side)
  patches = jax.vmap(jax.vmap(cut))(corners) * np.outer(fade, fade)
  q = rearrange(patches, "a b c (u i) (v j) -> u v a b c i j", u=2, v=2)
  laid = q[1, 1, :-1, :-1] + q[1, 0, :-1, 1:] + q[0, 1, 1:, :-1] + q[0, 0, 1:, 1:]
  return _apart(rearrange(_apart(laid), "a b c i j -> c (a i) (b j)"))
