"""The array operations that every network calls, with each platform's fast path.

Arrays are NHWC and kernels HWIO. An operation computes in the type of its input,
and float32 means true float32 on every platform.
"""

from inpaint_jax.ops.attention import attention
from inpaint_jax.ops.convolution import conv, conv_mean, conv_transpose, depthwise
from inpaint_jax.ops.linear import add_bias, einsum, standardize
from inpaint_jax.ops.resampling import avg_pool, max_pool, resize

__all__ = [
  "add_bias",
  "attention",
  "avg_pool",
  "conv",
  "conv_mean",
  "conv_transpose",
  "depthwise",
  "einsum",
  "max_pool",
  "resize",
  "standardize",
]
