"""Each fast path against the plain form, for values and gradients."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from inpaint_jax import ops

NHWC = ("NHWC", "HWIO", "NHWC")


def assert_same(fast, plain, *shapes, tolerance=2e-5):
  rng = np.random.default_rng(0)
  inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
  cotangent = rng.standard_normal(jax.eval_shape(plain, *inputs).shape, np.float32)

  def with_gradients(function):
    def both(*inputs):
      y, pull = jax.vjp(function, *inputs)
      return y, *pull(cotangent)

    return jax.jit(both)(*inputs)

  for got, wanted in zip(with_gradients(fast), with_gradients(plain), strict=True):
    np.testing.assert_allclose(got, wanted, atol=tolerance * np.abs(wanted).max())


def reference(x, kernel, stride=1, dilation=1, padding=None, **more):
  pads = padding or [dilation * (k - 1) // 2 for k in kernel.shape[:2]]
  pads, strides, dilations = [(p, p) for p in pads], (stride,) * 2, (dilation,) * 2
  return lax.conv_general_dilated(
    x, kernel, strides, pads, rhs_dilation=dilations, dimension_numbers=NHWC, **more
  )


CONVOLUTIONS = pytest.mark.parametrize(
  ("image", "kernel", "options"),
  [
    ((2, 7, 9, 96), (3, 3, 96, 100), {"dilation": 2}),
    ((2, 7, 9, 96), (3, 3, 96, 100), {"dilation": 2, "padding": (0, 0)}),
    ((1, 5, 6, 97), (2, 2, 97, 96), {"padding": (1, 1)}),
    ((1, 5, 6, 96), (4, 3, 96, 96), {"padding": (1, 3)}),
    ((2, 9, 11, 5), (3, 3, 5, 20), {}),
    ((2, 9, 11, 5), (3, 3, 5, 7), {"dilation": 3}),
    ((1, 13, 10, 3), (7, 7, 3, 8), {"stride": 2}),
    ((2, 8, 9, 4), (4, 4, 4, 6), {"stride": 2}),
    ((2, 8, 9, 4), (4, 4, 4, 1), {}),
    ((1, 12, 9, 20), (7, 7, 20, 3), {}),
    ((1, 7, 9, 4), (1, 7, 4, 4), {}),
    ((2, 5, 12, 9), (3, 3, 9, 3), {}),
    ((1, 9, 14, 4), (7, 7, 4, 2), {"padding": (0, 0)}),
    ((1, 7, 9, 4), (1, 1, 4, 6), {"stride": 2}),
    ((1, 33, 35, 128), (3, 3, 128, 128), {}),
    ((1, 38, 37, 128), (3, 3, 128, 130), {"dilation": 3, "padding": (0, 0)}),
    ((1, 9, 10, 3), (3, 3, 3, 4), {"stride": 2, "padding": (0, 0)}),
    ((1, 9, 10, 3), (3, 3, 3, 4), {"stride": 3}),
  ],
)


@CONVOLUTIONS
def test_conv(image, kernel, options):
  fast, plain = (functools.partial(f, **options) for f in (ops.conv, reference))
  assert_same(fast, plain, image, kernel)


@CONVOLUTIONS
def test_conv_in_bfloat16_on_one_device(image, kernel, options, monkeypatch):
  def fast(x, kernel):
    return ops.conv(x.astype(jnp.bfloat16), kernel, **options).astype(jnp.float32)

  monkeypatch.setattr(jax, "device_count", lambda: 1)
  plain = functools.partial(reference, **options)
  assert_same(fast, plain, image, kernel, tolerance=0.02)


def test_conv_transpose():
  plain = functools.partial(reference, padding=(2, 2), lhs_dilation=(2, 2))
  assert_same(ops.conv_transpose, plain, (2, 5, 7, 3), (4, 4, 3, 6))


def test_conv_mean():
  def plain(x, kernel):
    return reference(x, kernel).mean((1, 2))

  assert_same(ops.conv_mean, plain, (2, 5, 7, 3), (3, 3, 3, 6))


def test_depthwise():
  def plain(x, kernel):
    return reference(x, kernel[:, :, None], feature_group_count=4)

  fast = functools.partial(ops.depthwise, padding=(1, 1))
  assert_same(fast, plain, (2, 5, 7, 4), (3, 3, 4))


def test_doubling_is_bilinear():
  def plain(x):
    return jax.image.resize(x, (2, 10, 14, 3), "bilinear")

  assert_same(lambda x: ops.resize(x, (10, 14)), plain, (2, 5, 7, 3))


@pytest.mark.parametrize("window", [2, 3])
def test_avg_pool(window):
  def plain(x):
    sides = (1, window, window, 1)
    return lax.reduce_window(x, 0.0, lax.add, sides, sides, "VALID") / window**2

  assert_same(lambda x: ops.avg_pool(x, window), plain, (2, 7, 8, 3))


@pytest.mark.parametrize("geometry", [(2, 2, 0), (3, 2, 0), (3, 2, 1), (3, 1, 1)])
def test_max_pool(geometry):
  w, s, p = geometry

  def plain(x):
    pads = [(0, 0), (p, p), (p, p), (0, 0)]
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, w, w, 1), (1, s, s, 1), pads)

  assert_same(lambda x: ops.max_pool(x, *geometry), plain, (2, 7, 8, 3))


@pytest.mark.parametrize("tokens", [9, 601, 2048])
def test_attention(tokens, monkeypatch):
  monkeypatch.setattr(jax, "device_count", lambda: 1)
  count = jnp.array([tokens, tokens - 4])
  fast = functools.partial(ops.attention, key_count=count)
  plain = functools.partial(jax.nn.dot_product_attention, key_value_seq_lengths=count)
  assert_same(fast, plain, *[(2, tokens, 2, 8)] * 3)


def test_a_bfloat16_bias_gradient_counts_every_pixel():
  x = jnp.ones((1, 128, 128, 1), jnp.bfloat16)
  gradient = jax.grad(lambda b: ops.add_bias(x, b).sum(dtype=jnp.float32))(jnp.zeros(1))
  assert gradient == 128 * 128


def test_a_wide_bfloat16_product():
  def fast(x, y):
    return ops.einsum("bij,jk->bik", x.astype(jnp.bfloat16), y, wide=True)

  assert_same(fast, jnp.matmul, (2, 5, 7), (7, 3), tolerance=0.02)
