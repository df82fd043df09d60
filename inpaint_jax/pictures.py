"""Arrays as 8-bit pictures, for sample grids, reports and the page."""

import colorsys
import io
from collections.abc import Sequence
from typing import Any

import numpy as np


def from_uint8(pixels: Any) -> Any:
  """0..255 to the networks' [-1, 1], for NumPy and JAX arrays alike."""
  return pixels.astype("float32") / 127.5 - 1


def to_uint8(x: Any) -> Any:
  return ((x + 1) * 127.5).round().clip(0, 255).astype("uint8")


def extra_picture(name: str, array: Any) -> np.ndarray:
  """One of `Output.extras` as RGB."""
  array = np.asarray(array)
  if name == "segmentation":  # Golden-ratio hues keep neighbouring classes apart.
    colours = [
      colorsys.hsv_to_rgb(i * 0.618 % 1, 0.65, 1 - i % 3 / 5) for i in range(256)
    ]
    return (np.array(colours) * 255).astype(np.uint8)[array]
  if name == "edges":
    array = np.repeat(array[..., None] * 2 - 1, 3, axis=-1)
  return to_uint8(np.nan_to_num(array))


def grid(rows: Sequence[Sequence[np.ndarray]], gap: int = 2) -> np.ndarray:
  """Pictures of one size, laid out with white between them."""
  cells = np.pad(
    np.array(rows), ((0, 0), (0, 0), (0, gap), (0, gap), (0, 0)), constant_values=255
  )
  sheet = np.concatenate(np.concatenate(cells, axis=1), axis=1)
  return sheet[: sheet.shape[0] - gap, : sheet.shape[1] - gap]


def png_bytes(pixels: np.ndarray) -> bytes:
  from PIL import Image

  file = io.BytesIO()
  Image.fromarray(pixels).save(file, "PNG")
  return file.getvalue()
