"""Canny edges on the device, as scikit-image's `canny` gives them by default."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from inpaint_jax import ops

_LOW, _HIGH = 0.1, 0.2
_LUMA = np.array([0.2125, 0.7154, 0.0721], np.float32)


def _separable(x: Array, down: np.ndarray, across: np.ndarray, pad: int = 0) -> Array:
  x = ops.depthwise(x[..., None], jnp.float32(down)[:, None, None], (pad, 0))
  return ops.depthwise(x, jnp.float32(across)[None, :, None], (0, pad))[..., 0]


def _shifted(x: Array, dy: int, dx: int) -> Array:
  """Each pixel's neighbour at (dy, dx), and zero beyond the border."""
  _, h, w = x.shape
  return jnp.pad(x, ((0, 0), (1, 1), (1, 1)))[
    :, 1 + dy : 1 + dy + h, 1 + dx : 1 + dx + w
  ]


def _ridges(gy: Array, gx: Array, magnitude: Array) -> Array:
  """Where the magnitude peaks along the gradient, interpolating between neighbours."""
  steep, rising = jnp.abs(gy) > jnp.abs(gx), gy * gx >= 0
  share = jnp.minimum(abs(gy), abs(gx)) / jnp.maximum(abs(gy), abs(gx)).clip(1e-30)

  def neighbour(s: int) -> Array:
    straight = jnp.where(steep, _shifted(magnitude, s, 0), _shifted(magnitude, 0, s))
    across = jnp.where(steep, _shifted(magnitude, s, -s), _shifted(magnitude, -s, s))
    diagonal = jnp.where(rising, _shifted(magnitude, s, s), across)
    return share * diagonal + (1 - share) * straight

  return (neighbour(1) <= magnitude) & (neighbour(-1) <= magnitude)


def _connected(strong: Array, weak: Array) -> Array:
  """The weak pixels that a chain of weak pixels joins to a strong one."""

  def spread(state: tuple[Array, Array]) -> tuple[Array, Array]:
    reached = before = state[0]
    for _ in range(4):  # Asking whether to stop costs more than a step.
      reached = reached | _shifted(reached, 1, 0) | _shifted(reached, -1, 0)
      reached = reached | _shifted(reached, 0, 1) | _shifted(reached, 0, -1)
      reached = lax.optimization_barrier(reached & weak)
    return reached, (reached != before).any()

  return lax.while_loop(lambda state: state[1], spread, (strong, jnp.array(True)))[0]


def canny(image: Float[Array, "b h w 3"], sigma: float) -> Bool[Array, "b h w"]:
  """The edges of RGB pictures in [0, 1]."""
  grey, reach = (image * _LUMA).sum(-1), int(4 * sigma + 0.5)
  taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
  smooth, weight = (
    _separable(x, taps, taps, reach) for x in (grey, jnp.ones_like(grey[:1]))
  )
  # The border is never an edge, but its gradient counts for its neighbours.
  smooth = jnp.pad(smooth / weight, ((0, 0), (1, 1), (1, 1)), mode="edge")
  slope, blur = np.array([-1, 0, 1]), np.array([1, 2, 1])
  gy, gx = _separable(smooth, slope, blur), _separable(smooth, blur, slope)
  magnitude = jnp.sqrt(gy * gy + gx * gx)
  inner = jnp.pad(jnp.ones((grey.shape[1] - 2, grey.shape[2] - 2), bool), 1)
  weak = inner & (magnitude >= _LOW) & _ridges(gy, gx, magnitude)
  return _connected(weak & (magnitude >= _HIGH), weak)
