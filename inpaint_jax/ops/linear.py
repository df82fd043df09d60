"""Products, biases and normalisation, with the rules of mixed precision."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

Pads = list[tuple[int, int]]  # Before and after, for rows and columns.


def precision(x: Array) -> lax.Precision | None:
  """Keeps GPUs and TPUs from quietly rounding float32 operands."""
  return lax.Precision.HIGHEST if x.dtype == jnp.float32 else None


def einsum(formula: str, x: Array, y: Array, *, wide: bool = False) -> Array:
  """A product in the type of `x`; `wide` keeps its float32 sums unrounded."""
  if wide and x.dtype != jnp.float32:
    return _wide(formula, x, y.astype(x.dtype))
  return jnp.einsum(formula, x, y.astype(x.dtype), precision=precision(x))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _wide(formula: str, x: Array, y: Array) -> Array:
  return jnp.einsum(formula, x, y, preferred_element_type=jnp.float32)


def _wide_backward(formula: str, operands: tuple[Array, Array], g: Array) -> tuple:
  """Rounds the gradient first, or its products would run at float32 speed."""
  _, pull = jax.vjp(functools.partial(einsum, formula), *operands)
  return pull(g.astype(operands[0].dtype))


_wide.defvjp(lambda f, x, y: (_wide(f, x, y), (x, y)), _wide_backward)


def correlate(
  x: Array, kernel: Array, strides: tuple, dilation: int, pads: Pads, spread: int = 1
) -> Array:
  """XLA's convolution, channels last. `spread` dilates `x`."""
  return lax.conv_general_dilated(
    x,
    kernel,
    strides,
    pads,
    (spread, spread),
    (dilation, dilation),
    ("NHWC", "HWIO", "NHWC"),
    precision=precision(x),
  )


def add_bias(x: Array, bias: Array) -> Array:
  """Adds in float32: a bias gradient summed in bfloat16 stops growing at 4096."""
  return (x.astype(jnp.float32) + bias).astype(x.dtype)


def moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
  """Mean and biased variance in float32, in one pass over `x`."""
  x = x.astype(jnp.float32)
  mean = x.mean(axes, keepdims=True)
  return mean, jnp.maximum((x * x).mean(axes, keepdims=True) - mean * mean, 0)


def standardize(x: Array, axes: tuple[int, ...], epsilon: float = 1e-5) -> Array:
  """Zero mean and unit variance over `axes`, in float32."""
  mean, variance = moments(x, axes)
  return (x.astype(jnp.float32) - mean) * lax.rsqrt(variance + epsilon)
