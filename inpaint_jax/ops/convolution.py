"""Convolutions, and the forms of them and their gradients that a CPU runs fast."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array, lax
from jaxtyping import Float

from inpaint_jax.ops import taps, winograd
from inpaint_jax.ops.linear import Pads, correlate, einsum


class Geometry(NamedTuple):
  stride: int
  dilation: int
  padding: tuple[int, int]

  @property
  def pads(self) -> Pads:
    return [(p, p) for p in self.padding]


def plain(at: Geometry, x: Array, kernel: Array) -> Array:
  """The definition, which is also what GPUs and TPUs run."""
  return correlate(x, kernel, (at.stride,) * 2, at.dilation, at.pads)


def _four_abreast(at: Geometry, x: Array, kernel: Array) -> Array:
  """Makes four neighbouring pixels at once, as few channels leave the lanes empty."""
  shifted = [jnp.pad(kernel, ((0, 0), (i, 3 - i), (0, 0), (0, 0))) for i in range(4)]
  y = correlate(x, jnp.concatenate(shifted, 3), (1, 4), 1, at.pads)
  return y.reshape(*y.shape[:2], -1, kernel.shape[3])


def _forward(at: Geometry, x: Array, kernel: Array) -> Array:
  columns = x.shape[2] + 2 * at.padding[1] - kernel.shape[1] + 1
  if kernel.shape[3] > 4 or columns % 4 or (at.stride, at.dilation) != (1, 1):
    return plain(at, x, kernel)
  cpu, default = (functools.partial(f, at) for f in (_four_abreast, plain))
  return lax.platform_dependent(x, kernel, cpu=cpu, default=default)


def _plain_gradients(at: Geometry, x: Array, kernel: Array, g: Array) -> tuple:
  return jax.vjp(functools.partial(plain, at), x, kernel)[1](g)


def _mirror(kernel: Array) -> Array:
  return kernel[::-1, ::-1].swapaxes(2, 3)


def _spread(x: Array, kernel: Array, pads: Pads) -> Array:
  """Correlates `kernel` with `x` spread out by zeros, then padded.

  Each of the four output phases meets only a quarter of the taps, so one small
  convolution makes them all and never multiplies a zero.
  """
  kh, kw = kernel.shape[:2]
  kernel = jnp.pad(kernel, ((0, kh % 2), (0, kw % 2), (0, 0), (0, 0)))
  phases = rearrange(kernel, "(h u) (w v) i o -> h w i u v o", u=2, v=2)
  phases = lax.optimization_barrier(lax.collapse(phases[:, :, :, ::-1, ::-1], 3))
  reach = (len(phases) - 1, phases.shape[1] - 1)
  y = conv(x, phases, padding=reach)
  y = rearrange(y, "b h w (u v o) -> b (h u) (w v) o", u=2, v=2)
  trims = [
    (before - 2 * r - 1, after - k + 1, 0)
    for (before, after), r, k in zip(pads, reach, (kh, kw), strict=True)
  ]
  return lax.pad(y, jnp.zeros((), y.dtype), [(0, 0, 0), *trims, (0, 0, 0)])


def _cpu_gradients(at: Geometry, x: Array, kernel: Array, g: Array) -> tuple:
  """Both gradients as ordinary NHWC convolutions and products.

  XLA's own run 50 to 120 times slower inside a loop or a branch, where it does not
  normalise their layouts. The barrier keeps it from folding the transposes back in.
  """
  barrier, (kh, kw) = lax.optimization_barrier, kernel.shape[:2]
  backward = [
    ((k - 1) * at.dilation - p, n - 1 + p - (m - 1) * at.stride)
    for k, p, n, m in zip((kh, kw), at.padding, x.shape[1:], g.shape[1:], strict=False)
  ]

  if (at.stride, at.dilation) == (2, 1):
    dx = _spread(g, _mirror(kernel), backward)
  else:
    dx = correlate(
      g, barrier(_mirror(kernel)), (1, 1), at.dilation, backward, at.stride
    )
  if at.stride == 1 and g.shape[-1] < min(16, x.shape[-1]):
    # Few output channels leave the vector lanes empty, so swap the two roles.
    return dx, _mirror(taps.gradient(g, x, backward, (kh, kw), 1, at.dilation))
  return dx, taps.gradient(x, g, at.pads, (kh, kw), at.stride, at.dilation)


def _conv_backward(at: Geometry, operands: tuple[Array, Array], g: Array) -> tuple:
  cpu, default = (functools.partial(f, at) for f in (_cpu_gradients, _plain_gradients))
  return lax.platform_dependent(*operands, g, cpu=cpu, default=default)


_conv = jax.custom_vjp(_forward, nondiff_argnums=(0,))
_conv.defvjp(lambda at, x, k: (_forward(at, x, k), (x, k)), _conv_backward)


@functools.partial(jax.jit, static_argnums=0)
def _fewer_products(at: Geometry, x: Array, kernel: Array, transformed: Array) -> Array:
  return lax.platform_dependent(
    cpu=lambda: winograd.conv(x, transformed, at.dilation, at.padding),
    default=lambda: plain(at, x, kernel),
  )


def conv(
  x: Float[Array, "b h w i"],
  kernel: Float[Array, "kh kw i o"],
  *,
  stride: int = 1,
  dilation: int = 1,
  padding: int | tuple[int, int] | None = None,
  direct: bool = False,
) -> Float[Array, "b rows columns o"]:
  """Cross-correlation. Zeros pad both sides alike, also at a stride, unlike "SAME".

  `direct` forgoes Winograd's form, which rounds more.
  """
  kh, kw = kernel.shape[:2]
  if padding is None:
    padding = dilation * (kh - 1) // 2, dilation * (kw - 1) // 2
  elif isinstance(padding, int):
    padding = padding, padding
  if (kh, kw, *padding) == (1, 1, 0, 0):
    return einsum("bhwi,io->bhwo", x[:, ::stride, ::stride], kernel[0, 0])
  if kh == kw == 3 and 4 < x.shape[-1] < 32:  # 23 channels take twice as long as 24.
    whole, more = (0, 0), (0, -x.shape[-1] % 8)
    x = jnp.pad(x, (whole, whole, whole, more))
    kernel = jnp.pad(kernel, (whole, whole, more, whole))
  at, kernel = Geometry(stride, dilation, padding), kernel.astype(x.dtype)
  if not direct and winograd.pays(x, kernel, stride):
    # The transform stays out here to be hoisted.
    return _fewer_products(at, x, kernel, winograd.transform(kernel))
  return _conv(at, x, kernel)


def conv_transpose(
  x: Float[Array, "b h w i"], kernel: Float[Array, "4 4 i o"]
) -> Float[Array, "b 2*h 2*w o"]:
  """The transpose of a convolution with a stride of 2 and a padding of 1."""
  return _spread(x, kernel, [(2, 2), (2, 2)])


def conv_mean(
  x: Float[Array, "b h w i"], kernel: Float[Array, "3 3 i o"]
) -> Float[Array, "b o"]:
  """The spatial mean of `conv(x, kernel)`, in float32, without the convolution.

  A tap sees every pixel but one border row or column, so pooling can come first.
  """
  _, h, w, _ = x.shape

  def windows(a: Array, axis: int) -> Array:
    total = a.sum(axis, jnp.float32)
    last, first = (lax.index_in_dim(a, i, axis, keepdims=False) for i in (-1, 0))
    return jnp.stack([total - last, total, total - first], axis)

  pooled = windows(windows(x, 1), 2) / (h * w)
  # Tap by tap: for one long vector times a matrix, XLA would transpose the matrix.
  return einsum("buvi,uvio->uvbo", pooled, kernel).sum((0, 1))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def depthwise(
  x: Float[Array, "b h w c"], kernel: Float[Array, "kh kw #c"], padding: tuple[int, int]
) -> Float[Array, "b rows columns c"]:
  """One filter a channel, as shifted products: XLA's grouped form crawls on CPUs."""
  x = jnp.pad(x, ((0, 0), *((p, p) for p in padding), (0, 0)))
  h, w = x.shape[1] - kernel.shape[0] + 1, x.shape[2] - kernel.shape[1] + 1
  terms = [
    x[:, i : i + h, j : j + w].astype(jnp.float32) * kernel[i, j]
    for i, j in np.ndindex(kernel.shape[:2])
  ]
  return sum(terms[1:], terms[0]).astype(x.dtype)


def _depthwise_backward(padding: tuple[int, int], operands: tuple, g: Array) -> tuple:
  """The input's gradient is another such filter, where JAX would pad every tap."""
  x, kernel = operands
  (kh, kw), (top, left) = kernel.shape[:2], padding
  dx = depthwise(g, kernel[::-1, ::-1], (kh - 1 - top, kw - 1 - left))
  return dx, *jax.vjp(lambda k: depthwise.fun(x, k, padding), kernel)[1](g)


depthwise.defvjp(lambda x, k, at: (depthwise(x, k, at), (x, k)), _depthwise_backward)
