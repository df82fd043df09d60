"""Multi-scale spatial-aware attention (MMT, section 3.2)."""

import flax.linen as nn
import jax.numpy as jnp
from einops import rearrange
from jax import Array

from inpaint_jax import ops
from inpaint_jax.nets.fusions import FUSIONS, Maps, layer_norm
from inpaint_jax.nets.layers import Conv, Dense, Images, concat, gelu

PATCHES = (2, 4)  # The side of a token, for each head.


def patch_attention(q: Images, k: Images, v: Images, side: int) -> Images:
  """One head of global attention between square patches."""
  sides = {"i": side, "j": side}
  tokens = (
    rearrange(x, "b (h i) (w j) c -> b (h w) 1 (i j c)", **sides) for x in (q, k, v)
  )
  mixed, rows = ops.attention(*tokens), q.shape[1] // side
  return rearrange(mixed, "b (h w) 1 (i j c) -> b (h i) (w j) c", h=rows, **sides)


class MSSA(nn.Module):
  """Attention under a guide, then a gated feed-forward layer."""

  fusion: str
  fuse_first: bool  # The paper fuses, then embeds q, k and v; the release the reverse.
  attention: bool

  def fuse(self, name: str, maps: Maps, guide: Array | None) -> Maps:
    if guide is None:
      return [layer_norm(z).astype(z.dtype) for z in maps]
    return FUSIONS[self.fusion](name=name)(maps, guide)

  def attend(self, x: Images, guide: Array | None) -> Images:
    if self.fuse_first:
      (x,) = self.fuse("fuse_attention", [x], guide)
    qkv = [Dense(x.shape[-1], name=name)(x) for name in ("query", "key", "value")]
    if not self.fuse_first:
      qkv = self.fuse("fuse_attention", qkv, guide)
    q, k, v = (jnp.split(z, len(PATCHES), axis=-1) for z in qkv)
    return concat(*map(patch_attention, q, k, v, PATCHES, strict=True))

  @nn.compact
  def __call__(self, x: Images, guide: Array | None) -> Images:
    c = x.shape[-1]
    if self.attention:
      x = x + self.attend(x, guide)
    (z,) = self.fuse("fuse_forward", [x], guide)
    hidden = gelu(Conv(c, dilation=2, name="hidden")(z))
    return x * jnp.tanh(Conv(c, name="scale")(z)) + Conv(c, name="shift")(hidden)
