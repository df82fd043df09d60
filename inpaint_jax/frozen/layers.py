"""The pieces that the frozen networks share."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from inpaint_jax import ops

Params = Mapping[str, Any]  # Flat weights, as NumPy or JAX arrays.


def conv(
  weights: Params,
  name: str,
  x: Float[Array, "b h w c"],
  stride: int = 1,
  padding: int | tuple[int, int] | None = None,
  direct: bool = False,
) -> Float[Array, "b rows columns d"]:
  kernel, bias = (
    jnp.asarray(weights[f"{name}.{part}"], jnp.float32) for part in ("kernel", "bias")
  )
  y = ops.conv(x, kernel, stride=stride, padding=padding, direct=direct)
  return ops.add_bias(y, bias)


def normalize(x: Float[Array, "*b 3"]) -> Float[Array, "*b 3"]:
  """From [0, 1] to ImageNet's zero mean and unit variance."""
  mean, deviation = jnp.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
  return ((x.astype(jnp.float32) - mean) / deviation).astype(x.dtype)
