"""Lays published PyTorch weights out for JAX, in NumPy."""

import math
from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from inpaint_jax.errors import InputError

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


class StateDict:
  """Hands out each tensor of a PyTorch state dict once, so that none is overlooked."""

  def __init__(self, tensors: Mapping[str, np.ndarray]):
    self._left = dict(tensors)

  def take(self, key: str) -> np.ndarray:
    if key not in self._left:
      raise InputError(f"the weights lack {key}")
    return self._left.pop(key).astype(np.float32)

  def layer(self, name: str, source: str) -> Weights:
    """A linear layer as [in, out], or a convolution as HWIO."""
    return {
      f"{name}.kernel": self._kernel(source),
      f"{name}.bias": self.take(f"{source}.bias"),
    }

  def folded(self, name: str, conv: str, norm: str, epsilon: float) -> Weights:
    """A convolution and the batch norm after it, as one convolution."""
    scale = self.take(f"{norm}.weight") / np.sqrt(
      self.take(f"{norm}.running_var") + np.float32(epsilon)
    )
    shift = self.take(f"{norm}.bias") - scale * self.take(f"{norm}.running_mean")
    self._left.pop(f"{norm}.num_batches_tracked", None)
    return {f"{name}.kernel": self._kernel(conv) * scale, f"{name}.bias": shift}

  def finish(self, unused: tuple[str, ...] = ()) -> None:
    """Fails if a tensor is left whose name starts with none of `unused`."""
    left = sorted(key for key in self._left if not key.startswith(unused))
    if left:
      raise InputError(f"the weights hold {len(left)} unknown tensors, as {left[0]}")

  def _kernel(self, source: str) -> np.ndarray:
    weight = self.take(f"{source}.weight")
    return weight.transpose(*range(2, weight.ndim), 1, 0)


def layer_shapes(name: str, *kernel: int) -> Shapes:
  return {f"{name}.kernel": kernel, f"{name}.bias": kernel[-1:]}


def random_weights(shapes: Shapes, seed: int) -> Weights:
  """He-initialised stand-ins, for benchmarks and tests."""
  rng = np.random.default_rng(seed)

  def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
    if len(shape) == 1:
      return np.full(shape, not name.endswith(".bias"), np.float32)
    deviation = math.sqrt(2 / math.prod(shape[:-1]))
    return rng.standard_normal(shape, np.float32) * deviation

  return {name: draw(name, shape) for name, shape in shapes.items()}


def serialize(weights: Weights, metadata: dict[str, str] | None = None) -> bytes:
  """As safetensors, which alone would write a transposed array's memory as it lies."""
  dense = {name: np.ascontiguousarray(array) for name, array in weights.items()}
  return safetensors.numpy.save(dense, metadata)
