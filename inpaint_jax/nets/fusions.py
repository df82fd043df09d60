"""Ways for MMT's auxiliary branches to guide its image branch (MMT, table 4).

Each takes several feature maps (q, k and v, or just one) and one guide, so that what
depends on the guide alone is computed once.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from inpaint_jax import ops
from inpaint_jax.nets.layers import TORCH_INIT, BatchNorm, Conv, Dense, concat, leaky
from inpaint_jax.ops.linear import moments

Maps = list[Array]


def layer_norm(z: Array) -> Array:
  """Over height, width and channels together, with no weights."""
  return ops.standardize(z, (1, 2, 3))


class ADN(nn.Module):
  """Auxiliary denormalisation as released: its shift also sees the features."""

  shift_sees_features: bool = True

  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    c = maps[0].shape[-1]
    embed = self.param("embed_kernel", TORCH_INIT, (guide.shape[-1], c))
    offset = self.param("embed_bias", nn.initializers.zeros, (c,))
    project = self.param("project_kernel", TORCH_INIT, (c, 2 * c))
    bias = self.param("project_bias", nn.initializers.zeros, (2 * c,))
    # Nothing comes between the two linear maps, so their weights multiply first.
    affine = ops.einsum("bhwa,ac->bhwc", guide, ops.einsum("an,nc->ac", embed, project))
    affine = ops.add_bias(affine, ops.einsum("n,nc->c", offset, project) + bias)
    gamma, beta = jnp.split(affine, 2, axis=-1)
    fused = [(layer_norm(z) * gamma + beta).astype(z.dtype) for z in maps]
    if not self.shift_sees_features:
      return fused
    shift = Dense(c, bias=False, name="shift")
    return [y + shift(z) for y, z in zip(fused, maps, strict=True)]


class PaperADN(ADN):
  """Auxiliary denormalisation as printed (eq. 2)."""

  shift_sees_features: bool = False


class Add(nn.Module):
  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    projected = Dense(maps[0].shape[-1], name="embed")(guide)
    return [z + projected for z in maps]


class Concat(nn.Module):
  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    mix = Dense(maps[0].shape[-1], name="mix")
    return [mix(concat(z, guide)) for z in maps]


class TwoConvs(nn.Module):
  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    c = maps[0].shape[-1]
    first, second = Conv(c, name="first"), Conv(c, name="second")
    return [second(leaky(first(concat(z, guide)))) for z in maps]


class AdaIN(nn.Module):
  """Gives each channel the guide's mean and deviation (Huang and Belongie 2017)."""

  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    mean, variance = moments(Dense(maps[0].shape[-1], name="embed")(guide), (1, 2))
    deviation = jnp.sqrt(variance + 1e-5)
    return [
      (ops.standardize(z, (1, 2)) * deviation + mean).astype(z.dtype) for z in maps
    ]


class SPADE(nn.Module):
  """Spatially adaptive denormalisation (Park et al. 2019)."""

  @nn.compact
  def __call__(self, maps: Maps, guide: Array) -> Maps:
    c = maps[0].shape[-1]
    hidden = nn.relu(Conv(c, name="embed")(guide))
    gamma, beta = jnp.split(Conv(2 * c, name="project")(hidden), 2, axis=-1)
    normed = [BatchNorm(name=f"norm_{i}")(z) for i, z in enumerate(maps)]
    return [z * (1 + gamma) + beta for z in normed]


FUSIONS: dict[str, type[nn.Module]] = {
  "adn": ADN,
  "adn_paper": PaperADN,
  "add": Add,
  "concat": Concat,
  "conv": TwoConvs,
  "adain": AdaIN,
  "spade": SPADE,
}
