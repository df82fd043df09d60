"""The blocks between MMT's encoder and decoder (MMT, table 5).

Each maps features and the previous block's gate to new features and a new gate.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from inpaint_jax import ops
from inpaint_jax.nets.layers import (
  BatchNorm,
  Conv,
  ConvMean,
  Dense,
  Images,
  concat,
  gated,
  leaky,
)


def _paths(x: Images, features: int, dilations: tuple[int, ...]) -> list[Array]:
  return [
    nn.relu(Conv(features, dilation=dilation, reflect=True, name=f"path_{j}")(x))
    for j, dilation in enumerate(dilations)
  ]


def _weighted_sum(paths: list[Array], weights: Array) -> Array:
  """`weights` has a row an image and a column a path, then any channel axis."""
  weights = weights.reshape(len(weights), len(paths), 1, 1, -1)
  terms = [path * weights[:, j] for j, path in enumerate(paths)]
  return sum(terms[1:], terms[0])


class ACB(nn.Module):
  """The adaptive contextual bottleneck as released, which made the paper's numbers."""

  @nn.compact
  def __call__(self, x: Images, previous: Images) -> tuple[Images, Images]:
    c = x.shape[-1]
    logit = Conv(c, name="gate")(x)
    paths = _paths(x, c, (1, 2, 3, 4))
    summary = ConvMean(c, name="fuse")(concat(x, logit, previous))
    xavier = nn.initializers.variance_scaling(2, "fan_avg", "uniform")
    choice = Dense(4, bias=False, init_kernel=xavier, name="choose")(summary)
    mixed = _weighted_sum(paths, nn.softmax(jnp.tanh(choice))).astype(x.dtype)
    gate = nn.sigmoid(logit)
    return leaky(BatchNorm(name="norm")(x + gate * (mixed - x))), gate


class PaperACB(nn.Module):
  """The adaptive contextual bottleneck as printed (eq. 1)."""

  @nn.compact
  def __call__(self, x: Images, previous: Images) -> tuple[Images, Images]:
    c = x.shape[-1]
    gate, _ = gated(Conv(2 * c, name="gate")(x))
    paths = _paths(x, c, (1, 2, 3, 4))
    choose, scores = Dense(c, name="choose"), []
    for j, path in enumerate(paths):
      g = Conv(c, name=f"fuse_{j}")(concat(path, gate, previous)).astype(jnp.float32)
      scores.append(nn.sigmoid(choose(g.mean((1, 2))) + choose(g.max((1, 2)))))
    weights = nn.softmax(jnp.stack(scores, axis=1), axis=1)
    return x + _weighted_sum(paths, weights).astype(x.dtype), gate


class Res(nn.Module):
  """A residual block (He et al. 2016); the wide form has four first convolutions."""

  paths: int = 1

  @nn.compact
  def __call__(self, x: Images, previous: Images) -> tuple[Images, Images]:
    c = x.shape[-1]
    y = nn.relu(Conv(self.paths * c, reflect=True, name="first")(x))
    return x + Conv(c, reflect=True, name="second")(y), previous


class AOT(nn.Module):
  """Aggregated contextual transformations (Zeng et al. 2021)."""

  wide: bool = False

  @nn.compact
  def __call__(self, x: Images, previous: Images) -> tuple[Images, Images]:
    c = x.shape[-1]
    paths = _paths(x, c if self.wide else c // 4, (1, 2, 4, 8))
    mixed = Conv(c, reflect=True, name="fuse")(concat(*paths))
    logit = ops.standardize(Conv(c, reflect=True, name="gate")(x), (1, 2))
    gate = nn.sigmoid(5 * (2 * logit - 1)).astype(x.dtype)
    return x + gate * (mixed - x), previous


class WideRes(Res):
  paths: int = 4


class WideAOT(AOT):
  wide: bool = True


BOTTLENECKS: dict[str, type[nn.Module]] = {
  "acb": ACB,
  "acb_paper": PaperACB,
  "res": Res,
  "res_wide": WideRes,
  "aot": AOT,
  "aot_wide": WideAOT,
}
