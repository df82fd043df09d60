"""The context-adaptive transformer (TransInpaint, eq. 1).

The paper's equation has only instance tokens, yet its loss and sampler need a colour
for every grid cell. One sequence holds both here: cells, the missing instance, then
the detected instances with their padding last.
"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from einops import rearrange
from jax import Array
from jaxtyping import Bool, Float, Int

from inpaint_jax import ops
from inpaint_jax.errors import check_choice, require
from inpaint_jax.instances import MISSING, NONE, Instances
from inpaint_jax.nets.layers import ORTHOGONAL, Dense, Norm, gelu, rematerialized

Tokens = Float[Array, "b n d"]
_EMBED_INIT = nn.initializers.normal(0.02)


class Context(NamedTuple):
  """What the transformer knows besides colours."""

  missing_class: Int[Array, " b"]
  hole_box: Float[Array, "b 4"]
  visible: Instances


class Layer(nn.Module):
  heads: int
  spectral: bool

  @nn.compact
  def __call__(self, x: Tokens, key_count: Array | None, wanted: Array | None) -> Array:
    """Returns only the tokens at `wanted`, if given, and skips the others' work."""
    d = x.shape[-1]
    dense = functools.partial(Dense, spectral=self.spectral, init_kernel=ORTHOGONAL)
    source = target = Norm((-1,), name="attention_norm")(x)
    if wanted is not None:
      x, target = (jnp.take_along_axis(y, wanted[..., None], 1) for y in (x, source))
    q, k, v = (
      rearrange(dense(d, name=name)(y), "b n (h d) -> b n h d", h=self.heads)
      for name, y in (("query", target), ("key", source), ("value", source))
    )
    x = x + dense(d, name="mix")(ops.attention(q, k, v, key_count).reshape(x.shape))
    hidden = gelu(dense(4 * d, name="expand")(Norm((-1,), name="mlp_norm")(x)))
    return x + dense(d, name="contract")(hidden)


class CT(nn.Module):
  """The fields are described in `defaults/model.py`."""

  grid: int
  colours: int
  width: int
  depth: int
  heads: int
  spectral_norm: bool
  instance_tokens: str
  detector_size: int
  dtype: jnp.dtype = jnp.float32  # type: ignore[assignment]
  remat: bool = False

  def check(self, size: int) -> None:
    kinds = ("classes", "detr_queries", "none")
    check_choice("model.ct.instance_tokens", self.instance_tokens, kinds)
    require(size % self.grid == 0, f"model.ct.grid {self.grid} does not divide {size}")
    require(self.width % self.heads == 0, "model.ct.heads must divide model.ct.width")

  def table(self, name: str, rows: int) -> Array:
    return self.param(name, _EMBED_INIT, (rows, self.width))

  def embed_context(self, context: Context) -> Tokens:
    classes = self.table("classes", MISSING + 1)
    place = Dense(self.width, init_kernel=ORTHOGONAL, name="box")
    missing = classes[context.missing_class] + nn.sigmoid(place(context.hole_box))
    if self.instance_tokens == "detr_queries":  # Table 1, "w/o CT".
      project = Dense(self.width, init_kernel=ORTHOGONAL, name="queries")
      visible = project(context.visible.queries)
    else:
      visible = classes[context.visible.classes]
      visible += nn.sigmoid(place(context.visible.boxes))
    return jnp.concatenate([missing[:, None], visible], axis=1)

  @nn.compact
  def __call__(
    self,
    tokens: Int[Array, "b n"],
    unknown: Bool[Array, "b n"],
    context: Context | None,
    cells: Int[Array, "b wanted"] | None = None,
  ) -> tuple[Array, Array | None]:
    """Returns colour logits at `cells` (or everywhere), and class logits."""
    b, n = tokens.shape
    colours = self.table("colour_table", self.colours + 1)  # The last row is "unknown".
    x = colours[jnp.where(unknown, self.colours, tokens)] + self.table("positions", n)
    key_count = None
    if context is not None:
      x = jnp.concatenate([x, self.embed_context(context)], axis=1)
      key_count = n + 1 + context.visible.kept.sum(1, dtype=jnp.int32)
      if cells is not None:
        cells = jnp.concatenate([cells, jnp.full((b, 1), n)], axis=1)
    x, layer = x.astype(self.dtype), rematerialized(Layer, self.remat)
    for i in range(self.depth):
      wanted = cells if i == self.depth - 1 else None
      x = layer(self.heads, self.spectral_norm, name=f"layer_{i}")(x, key_count, wanted)
    x = Norm((-1,), name="norm")(x)

    def head(name: str, features: int, x: Array) -> Array:
      layer = Dense(features, bias=False, init_kernel=_EMBED_INIT, name=name)
      return layer(x).astype(jnp.float32)

    if context is None:
      return head("colour_head", self.colours, x), None
    count = n if cells is None else cells.shape[1] - 1
    return (
      head("colour_head", self.colours, x[:, :count]),
      head("class_head", NONE + 1, x[:, count]),
    )
