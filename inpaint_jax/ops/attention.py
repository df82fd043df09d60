"""Scaled dot-product attention."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange, repeat
from jax import Array, lax
from jaxtyping import Float, Int

from inpaint_jax.ops.linear import einsum

_CACHED_SCORES = 2**21  # How many scores a CPU works on at once.


def plain(q: Array, k: Array, v: Array, key_count: Array | None) -> Array:
  """The definition, on [... token feature] arrays with a count for each [...]."""
  scores = einsum("...qd,...kd->...qk", q, k, wide=True) * q.shape[-1] ** -0.5
  if key_count is not None:
    real = jnp.arange(k.shape[-2]) < key_count[..., None, None]
    scores = jnp.where(real, scores, -1e30)
  weights = jnp.exp(scores - lax.stop_gradient(scores.max(-1, keepdims=True)))
  mixed = einsum("...qk,...kd->...qd", weights.astype(v.dtype), v, wide=True)
  total = lax.optimization_barrier(weights.sum(-1, keepdims=True))  # Slow if fused.
  return (mixed / total).astype(q.dtype)


def _in_cache(q: Array, k: Array, v: Array, key_count: Array | None) -> Array:
  """One head and one block of queries at a time, so that scores stay in cache.

  For the same reason, the backward pass computes them again.
  """
  n, m = q.shape[-2], k.shape[-2]
  # A loop over a batch that is split would run all of it on every device.
  if 16 * n * m <= _CACHED_SCORES or jax.device_count() > 1:
    return plain(q, k, v, key_count)
  blocks = math.gcd(n, 2 ** max(0, (n * m // _CACHED_SCORES).bit_length() - 1))

  def head(operands: Any) -> Array:
    queries, *rest = operands
    block = jax.checkpoint(lambda q: plain(q, *rest))
    return lax.map(block, queries.reshape(blocks, n // blocks, -1))

  heads = jax.tree.map(lambda x: lax.collapse(x, 0, 2), (q, k, v, key_count))
  return lax.map(head, heads).reshape(*q.shape[:-1], v.shape[-1])


def _cudnn_fits(q: Array, k: Array) -> bool:
  """Whether cuDNN's fused kernel takes these operands, on Ampere or later."""
  return (
    q.dtype == jnp.bfloat16
    and q.shape[1] == k.shape[1] >= 512
    and q.shape[-1] in range(8, 129, 8)
    and jax.default_backend() == "gpu"
    and "cuda" in jax.devices()[0].client.platform_version
    and float(jax.devices()[0].compute_capability) >= 8
  )


def attention(
  q: Float[Array, "b n heads d"],
  k: Float[Array, "b m heads d"],
  v: Float[Array, "b m heads d"],
  key_count: Int[Array, " b"] | None = None,
) -> Float[Array, "b n heads d"]:
  """softmax(q k / sqrt(d)) v. Keys from `key_count` on are padding."""
  if _cudnn_fits(q, k):
    return jax.nn.dot_product_attention(
      q, k, v, key_value_seq_lengths=key_count, implementation="cudnn"
    )
  if key_count is not None:
    key_count = repeat(key_count, "b -> b heads", heads=q.shape[2])
  q, k, v = (rearrange(x, "b n heads d -> b heads n d") for x in (q, k, v))
  mixed = lax.platform_dependent(q, k, v, key_count, cpu=_in_cache, default=plain)
  return rearrange(mixed, "b heads n d -> b n heads d")
