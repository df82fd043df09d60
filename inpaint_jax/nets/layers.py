"""Layers with weights. Each computes in the type of its input.

A layer updates its running statistics exactly when the caller makes their collection
mutable: `batch_stats` for batch norm, `spectral` for spectral norm.
"""

import dataclasses
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from inpaint_jax import ops
from inpaint_jax.ops.linear import moments

Images = Float[Array, "b h w c"]
Features = Float[Array, "b rows columns features"]

TORCH_INIT = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
ORTHOGONAL = nn.initializers.orthogonal()
SPECTRAL: dict[str, Any] = {"spectral": True, "init_kernel": ORTHOGONAL}


def concat(*arrays: Array) -> Array:
  return jnp.concatenate(arrays, axis=-1)


def leaky(x: Array, slope: float = 0.2) -> Array:
  return nn.leaky_relu(x, slope)


def gelu(x: Array) -> Array:
  """The exact GELU. `jax.nn.gelu` reaches it through erfc, which is slower."""
  wide = x.astype(jnp.float32)
  return (0.5 * wide * (1 + lax.erf(wide / math.sqrt(2)))).astype(x.dtype)


def rematerialized(module: Any, remat: bool) -> Any:
  """The module class, recomputing its activations in the backward pass if asked."""
  return nn.remat(module) if remat else module


def _updates(module: nn.Module, collection: str) -> bool:
  return module.is_mutable_collection(collection) and not module.is_initializing()


class Weighted(nn.Module):
  """A kernel, optionally of spectral norm 1 (Miyato et al. 2018), and a bias."""

  features: int
  _: dataclasses.KW_ONLY
  bias: bool = True
  spectral: bool = False
  init_kernel: nn.initializers.Initializer = TORCH_INIT

  def weights(self, *fan_in: int) -> Array:
    kernel = self.param("kernel", self.init_kernel, (*fan_in, self.features))
    if not self.spectral:
      return kernel
    u = self.variable("spectral", "u", jnp.full, self.features, self.features**-0.5)
    matrix = kernel.reshape(-1, self.features)
    v = lax.stop_gradient((matrix * u.value).sum(1, keepdims=True))
    image = (matrix * v).sum(0) * lax.rsqrt(jnp.sum(v * v) + 1e-24)
    sigma = jnp.sqrt(jnp.sum(image * image) + 1e-24)
    if _updates(self, "spectral"):
      u.value = lax.stop_gradient(image / sigma)
    return kernel / sigma

  def biased(self, x: Array) -> Array:
    if not self.bias:
      return x
    return ops.add_bias(x, self.param("bias", nn.initializers.zeros, (self.features,)))


class Dense(Weighted):
  """A linear map of the last axis, and so also a 1x1 convolution."""

  @nn.compact
  def __call__(self, x: Float[Array, "*b c"]) -> Float[Array, "*b features"]:
    return self.biased(ops.einsum("...i,io->...o", x, self.weights(x.shape[-1])))


class Conv(Weighted):
  kernel: int = 3
  stride: int = 1
  dilation: int = 1
  padding: int | None = None
  reflect: bool = False

  @nn.compact
  def __call__(self, x: Images) -> Features:
    kernel, padding = self.weights(self.kernel, self.kernel, x.shape[-1]), self.padding
    if self.reflect:
      reach = (self.dilation * (self.kernel - 1) // 2,) * 2
      x, padding = jnp.pad(x, ((0, 0), reach, reach, (0, 0)), mode="reflect"), 0
    y = ops.conv(x, kernel, stride=self.stride, dilation=self.dilation, padding=padding)
    return self.biased(y)


class ConvTranspose(Weighted):
  """Doubles the size with a 4x4 kernel."""

  @nn.compact
  def __call__(self, x: Images) -> Features:
    return self.biased(ops.conv_transpose(x, self.weights(4, 4, x.shape[-1])))


class ConvMean(Weighted):
  """A 3x3 convolution averaged over the picture."""

  @nn.compact
  def __call__(self, x: Images) -> Float[Array, "b features"]:
    return self.biased(ops.conv_mean(x, self.weights(3, 3, x.shape[-1])))


def gated(x: Images) -> tuple[Array, Array]:
  """Finishes a gated convolution (Yu et al. 2019) from one of twice the width."""
  value, logit = jnp.split(x, 2, axis=-1)
  gate = nn.sigmoid(logit)
  return leaky(value) * gate, gate


class Norm(nn.Module):
  """Layer norm over `axes=(-1,)`, instance norm over `axes=(1, 2)`."""

  axes: tuple[int, ...]

  @nn.compact
  def __call__(self, x: Float[Array, "*b c"]) -> Float[Array, "*b c"]:
    scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
    bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
    return (ops.standardize(x, self.axes) * scale + bias).astype(x.dtype)


class BatchNorm(nn.Module):
  """Batch norm over the global batch, with PyTorch's running statistics."""

  @nn.compact
  def __call__(self, x: Images) -> Images:
    shape = x.shape[-1:]
    scale = self.param("scale", nn.initializers.ones, shape)
    bias = self.param("bias", nn.initializers.zeros, shape)
    running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
    running_variance = self.variable("batch_stats", "variance", jnp.ones, shape)
    mean, variance = running_mean.value, running_variance.value
    if _updates(self, "batch_stats"):
      mean, variance = jax.tree.map(jnp.ravel, moments(x, (0, 1, 2)))
      count = x.size // x.shape[-1]
      unbiased = variance * (count / max(count - 1, 1))
      running_mean.value = 0.9 * running_mean.value + 0.1 * mean
      running_variance.value = 0.9 * running_variance.value + 0.1 * unbiased
    scale = scale * lax.rsqrt(variance + 1e-5)
    return (x.astype(jnp.float32) * scale + (bias - mean * scale)).astype(x.dtype)
