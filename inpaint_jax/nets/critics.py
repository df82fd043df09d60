"""Discriminators. Each returns logits, higher for what looks real."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from inpaint_jax import ops
from inpaint_jax.nets import layers
from inpaint_jax.nets.layers import Images, concat, leaky


def _blur(x: Array, padding: int) -> Array:
  taps = jnp.asarray(np.array([1, 3, 3, 1], np.float32) / 8)
  x = ops.depthwise(x, taps[:, None, None], (padding, 0))
  return ops.depthwise(x, taps[None, :, None], (0, padding))


def _batch_deviation(x: Images) -> Array:
  """A channel that tells how much each group of up to four images varies."""
  group = math.gcd(len(x), 4)
  groups = rearrange(x.astype(jnp.float32), "(n g) h w c -> n g h w c", g=group)
  deviation = jnp.sqrt(groups.var(1) + 1e-8).mean((1, 2, 3), keepdims=True)
  return jnp.broadcast_to(deviation.repeat(group, 0), (*x.shape[:3], 1)).astype(x.dtype)


class ResidualCritic(nn.Module):
  """TFill's StyleGAN2 discriminator, with the spectral norm TransInpaint asks for."""

  width: int

  @nn.compact
  def __call__(self, x: Images) -> Array:
    conv: Any = functools.partial(layers.Conv, **layers.SPECTRAL)
    dense: Any = functools.partial(layers.Dense, **layers.SPECTRAL)

    def act(x: Array) -> Array:
      return leaky(x) * math.sqrt(2)

    x = act(dense(self.width, name="stem")(x))
    for i in range((x.shape[1] // 4).bit_length() - 1):
      c = self.width * min(2 ** (i + 1), 16)
      y = act(conv(x.shape[-1], name=f"conv_{i}")(x))
      y = act(conv(c, stride=2, padding=0, name=f"down_{i}")(_blur(y, 2)))
      shortcut = conv(c, 1, stride=2, bias=False, name=f"shortcut_{i}")(_blur(x, 1))
      x = (y + shortcut) / math.sqrt(2)
    c = x.shape[-1]
    x = act(conv(c, name="last")(concat(x, _batch_deviation(x))))
    x = act(dense(c, name="hidden")(x.reshape(len(x), -1)))
    return dense(1, name="out")(x).astype(jnp.float32)


class PatchCritic(nn.Module):
  """MMT's five spectral-norm convolutions, which judge 70 px patches."""

  width: int

  @nn.compact
  def __call__(self, x: Images) -> Array:
    init = nn.initializers.normal(0.02)
    conv = functools.partial(layers.Conv, bias=False, spectral=True, init_kernel=init)
    for i, stride in enumerate((2, 2, 2, 1)):
      x = leaky(conv(self.width * 2**i, 4, stride, name=f"conv_{i}")(x))
    return conv(1, 4, name="out")(x).astype(jnp.float32)


CRITICS: dict[str, type[nn.Module]] = {"residual": ResidualCritic, "patch": PatchCritic}
