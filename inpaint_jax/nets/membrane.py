"""A smooth first guess at a hole, with no weights: a membrane stretched over it."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from inpaint_jax import ops

_TENT = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32)[..., None]


def stretch(
  image: Float[Array, "b h w 3"], hole: Bool[Array, "b h w"]
) -> Float[Array, "b h w 3"]:
  """Averages the known pixels down a pyramid, then relaxes the fill on the way up."""
  known = jnp.concatenate([image, jnp.ones_like(image[..., :1])], -1, jnp.float32)
  levels = [jnp.where(hole[..., None], 0, known)]  # Colour times weight, then weight.
  while min(levels[-1].shape[1:3]) > 2:
    levels.append(ops.avg_pool(levels[-1], 2))
  total = levels[-1].mean((1, 2), keepdims=True)
  fill = total / total[..., 3:].clip(1e-6)
  for depth, level in reversed(list(enumerate(levels))):
    rounds = min(2 * depth**2, 8)  # The fine levels cost most and gain least.
    fill = _relax(level, ops.resize(fill, level.shape[1:3]), rounds)
  return fill[..., :3]


def _relax(level: Array, fill: Array, rounds: int) -> Array:
  def pinned(fill: Array) -> Array:
    return level + (1 - level[..., 3:]) * fill

  def smoothed(_: int, fill: Array) -> Array:
    blurred = ops.depthwise(fill, jnp.asarray(_TENT), (1, 1))
    return pinned(blurred / blurred[..., 3:].clip(1e-6))

  return lax.fori_loop(0, rounds, smoothed, pinned(fill))


def contrast(guess: Float[Array, "b h w 3"]) -> Float[Array, "b h w 6"]:
  """The guess and its amplified finest detail, as a network's input.

  The slopes at a hole's rim tell how to bend the membrane. Beside the colours they are
  so faint that a network given those alone barely learns.
  """
  padded = jnp.pad(guess, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
  padded = lax.optimization_barrier(padded)  # Faster apart on a CPU.
  blurred = ops.depthwise(padded, jnp.asarray(_TENT), (0, 0))
  return jnp.concatenate([guess / 2, jnp.tanh(16 * guess - blurred)], -1)
