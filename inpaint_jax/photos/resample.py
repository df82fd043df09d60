"""Resizing as two matrix products, so that any part of the result can be had alone."""

import numpy as np
from jaxtyping import Float, Shaped

Weights = Float[np.ndarray, "new old"]


def weights(old: int, new: int, sharp: bool = False) -> Weights:
  """Averages areas to shrink. To enlarge it is linear, or Catmull-Rom if `sharp`."""
  step = old / new
  distance = np.abs((np.arange(new)[:, None] + 0.5) * step - (np.arange(old) + 0.5))
  if new <= old:
    matrix = np.clip((step + 1) / 2 - distance, 0, 1)
  elif sharp:
    d = np.minimum(distance, 2).astype(np.float32)
    near, far = (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2
    matrix = np.where(d < 1, near, far)
  else:
    matrix = np.maximum(1 - distance, 0)
  return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)


def along_rows(
  matrix: Weights, x: Shaped[np.ndarray, "old *rest"]
) -> Float[np.ndarray, "new *rest"]:
  """`matrix @ x`, converting only the few rows of `x` that each block needs."""
  out = np.empty((len(matrix), x[0].size), np.float32)
  block = max(min(32 * len(matrix) // len(x), 128), 1)
  for start in range(0, len(matrix), block):
    rows = matrix[start : start + block]
    used = np.flatnonzero(rows.any(0))
    band = slice(used[0], used[-1] + 1)
    part = x[band].astype(np.float32, order="C").reshape(-1, out.shape[1])
    np.matmul(rows[:, band], part, out=out[start : start + block])
  return out.reshape(len(matrix), *x.shape[1:])


def along_columns(
  matrix: Weights, x: Shaped[np.ndarray, "h old *rest"]
) -> Float[np.ndarray, "h new *rest"]:
  return np.ascontiguousarray(along_rows(matrix, x.swapaxes(0, 1)).swapaxes(0, 1))


def resize(
  x: Shaped[np.ndarray, "h w *rest"], shape: tuple[int, int]
) -> Float[np.ndarray, "height width *rest"]:
  if x.shape[:2] == shape:
    return x.astype(np.float32)
  rows = along_rows(weights(x.shape[0], shape[0]), x)
  return along_columns(weights(x.shape[1], shape[1]), rows)


def nearest(x: np.ndarray, new: int, axis: int) -> np.ndarray:
  return x.take((2 * np.arange(new) + 1) * x.shape[axis] // (2 * new), axis)


def blur(x: Float[np.ndarray, "h w c"], radius: int) -> Float[np.ndarray, "h w c"]:
  """A tent filter."""

  def tent(length: int) -> Weights:
    at = np.arange(length, dtype=np.float32)
    matrix = np.maximum(radius + 1 - np.abs(at[:, None] - at), 0)
    return matrix / matrix.sum(1, keepdims=True)

  return along_columns(tent(x.shape[1]), along_rows(tent(len(x)), x))
