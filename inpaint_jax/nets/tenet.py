"""TransInpaint's generator: backbone B (eq. 3), then the texture enhancement network.

The paper gives no widths or depths. B follows ICT's upsampler (Wan et al. 2021) and
the residual blocks follow PIC (Zheng et al. 2019).
"""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from einops import rearrange
from jax import Array
from jaxtyping import Bool

from inpaint_jax import ops
from inpaint_jax.errors import check_choice, require
from inpaint_jax.nets import layers
from inpaint_jax.nets.layers import Features, Images, Norm, concat, gelu, leaky
from inpaint_jax.nets.prediction import Prediction

Conv: Any = functools.partial(layers.Conv, **layers.SPECTRAL)
ConvTranspose: Any = functools.partial(layers.ConvTranspose, **layers.SPECTRAL)
Dense: Any = functools.partial(layers.Dense, **layers.SPECTRAL)


class Backbone(nn.Module):
  """Turns the blurry prior and the known pixels into a coarse picture."""

  width: int
  depth: int

  @nn.compact
  def __call__(self, x: Images) -> Features:
    c = self.width
    x = nn.relu(Conv(c, 7, reflect=True, name="stem")(x))
    for i in range(2):
      x = nn.relu(Conv(c * 2 ** (i + 1), 4, stride=2, name=f"down_{i}")(x))
    for i in range(self.depth):
      y = nn.relu(Conv(4 * c, dilation=2, reflect=True, name=f"dilated_{i}")(x))
      x = x + Conv(4 * c, reflect=True, name=f"residual_{i}")(y)
    for i in range(2):
      x = nn.relu(ConvTranspose(c * 2 ** (1 - i), name=f"up_{i}")(x))
    return jnp.tanh(Conv(3, 7, reflect=True, name="out")(x).astype(jnp.float32))


class Res(nn.Module):
  features: int

  @nn.compact
  def __call__(self, x: Images) -> Features:
    y = x
    for i in range(2):
      y = leaky(Norm((1, 2), name=f"norm_{i}")(y))
      y = Conv(self.features, name=f"conv_{i}")(y)
    return y + Dense(self.features, name="shortcut")(x)


class TE(nn.Module):
  """Texture enhancement: a norm-free transformer layer on pooled cells (eq. 4-8)."""

  grid: int

  @nn.compact
  def __call__(self, m: Images) -> Images:
    _, h, _, c = m.shape
    rate, heads = max(h // self.grid, 1), c // 32 if c % 32 == 0 else 1
    z = rearrange(ops.avg_pool(m, rate), "b h w c -> b (h w) c")
    q, k, v = jnp.split(Dense(3 * c, name="qkv")(z), 3, axis=-1)
    # Eq. 5 gives W_c no axis. One weight a channel fits any number of tokens.
    diagonal = self.param("diagonal", nn.initializers.zeros, (c,))
    v = (v * (0.5 + diagonal)).astype(v.dtype)
    q, k, v = (rearrange(y, "b n (h d) -> b n h d", h=heads) for y in (q, k, v))
    z = z + Dense(c, name="mix")(ops.attention(q, k, v).reshape(z.shape))
    z = z + Dense(c, name="contract")(gelu(Dense(4 * c, name="expand")(z)))
    # U is a depth-wise transposed convolution that starts as nearest neighbour.
    up = self.param("up", nn.initializers.ones, (rate, 1, rate, c))
    z = rearrange(z, "b (h w) c -> b h 1 w 1 c", h=h // rate) * up
    return m + z.reshape(m.shape).astype(m.dtype)


class FSM(nn.Module):
  """Feature synthesis: a local and a global branch join features and skip (fig. 2b)."""

  grid: int

  @nn.compact
  def __call__(self, x: Images, skip: Images) -> Images:
    c = x.shape[-1]
    near, far = jnp.split(Dense(c, name="join")(concat(x, skip)), 2, axis=-1)
    kernel = self.param("depthwise", layers.ORTHOGONAL, (3, 3, c // 2))
    near = ops.depthwise(near, kernel, (1, 1))
    far = TE(self.grid, name="te")(far + near)
    return x + Dense(c, name="out")(concat(near, far))


class ConvFusion(nn.Module):
  """Two convolutions in the place of FSM (table 1, "w/o FSM")."""

  @nn.compact
  def __call__(self, x: Images, skip: Images) -> Images:
    c = x.shape[-1]
    return Conv(c, name="second")(leaky(Conv(c, name="first")(concat(x, skip))))


class Encoder(nn.Module):
  widths: tuple[int, ...]
  remat: bool

  @nn.compact
  def __call__(self, image: Images, hole: Array) -> tuple[Array, list[Array]]:
    res = layers.rematerialized(Res, self.remat)
    x = concat(image, hole[..., None].astype(image.dtype))
    x, skips = Conv(self.widths[0], name="stem")(x), []
    for i, width in enumerate(self.widths[1:]):
      skips.append(x)
      x = ops.avg_pool(res(width, name=f"down_{i}")(x), 2)
    for i in range(2):
      x = res(self.widths[-1], name=f"middle_{i}")(x)
    return x, skips[::-1]


class TENet(nn.Module):
  """The fields are described in `defaults/model.py`."""

  backbone_width: int
  backbone_depth: int
  widths: tuple[int, ...]
  token_grid: int
  refiner: str
  fusion: str
  remat: bool = False

  def check(self, size: int) -> None:
    check_choice("model.tenet.refiner", self.refiner, ("tenet", "plain"))
    check_choice("model.tenet.fusion", self.fusion, ("fsm", "conv"))
    stride = max(2 ** (len(self.widths) - 1) * self.token_grid, 4)
    require(
      size % stride == 0,
      f"size {size} is not a multiple of {stride}, which model.tenet.widths and "
      "model.tenet.token_grid need",
    )

  @nn.compact
  def __call__(
    self,
    masked: Images,
    hole: Bool[Array, "b h w"],
    prior: Images | None,
    encode_only: bool = False,
  ) -> Prediction:
    """With `encode_only`, returns the latent features of `masked` as it is (eq. 9)."""
    encoder = Encoder(self.widths, self.remat, name="encoder")
    if encode_only:
      return Prediction(masked, latent=encoder(masked, hole)[0])
    res, fsm, backbone = (
      layers.rematerialized(module, self.remat) for module in (Res, FSM, Backbone)
    )
    x = jnp.where(hole[..., None], 1, masked)
    x = x if prior is None else concat(x, prior)
    coarse = backbone(self.backbone_width, self.backbone_depth, name="backbone")(x)
    x = jnp.where(hole[..., None], coarse.astype(masked.dtype), masked)
    latent, skips = encoder(x, hole)
    x = latent
    for i, skip in enumerate(skips):
      x = res(skip.shape[-1], name=f"up_{i}")(ops.resize(x, skip.shape[1:3]))
      if self.refiner == "tenet" and self.fusion == "fsm":
        x = fsm(self.token_grid, name=f"fusion_{i}")(x, skip)
      elif self.refiner == "tenet":
        x = ConvFusion(name=f"fusion_{i}")(x, skip)
    image = jnp.tanh(Conv(3, name="out")(leaky(x)).astype(jnp.float32))
    return Prediction(image, coarse, latent)
