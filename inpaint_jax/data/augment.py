"""Crops, flips, turns and colour changes, applied alike to a photo and its label."""

import dataclasses
import math

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from inpaint_jax import errors
from inpaint_jax.data import labels

CROPS = ("center", "random", "squash")

Pixels = UInt8[np.ndarray, "h w 3"]
Box = tuple[int, int, int, int]  # left, top, right, bottom

_LUMA = np.array([0.299, 0.587, 0.114])
# A turn about the grey axis is cos * I + sin * _AROUND_GREY + (1 - cos) / 3.
_AROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


@dataclasses.dataclass(frozen=True)
class Augment:
  """The fields of `config.data` with these names. The defaults change nothing."""

  crop: str = "center"
  scale: tuple[float, ...] = (1.0, 1.0)
  flip: bool = False
  turn: float = 0.0
  color: float = 0.0

  def __post_init__(self) -> None:
    errors.check_choice("data.crop", self.crop, CROPS)
    if len(self.scale) != 2 or not 0 < self.scale[0] <= self.scale[1] <= 1:
      raise errors.InputError(
        f"data.scale is {self.scale}, not (low, high) with 0 < low <= high <= 1"
      )

  def for_evaluation(self) -> Augment:
    return Augment("squash" if self.crop == "squash" else "center")

  def zoomed(self, factor: float) -> Augment:
    """For crops `factor` times the side, which show things at the same scale."""
    return dataclasses.replace(
      self, scale=tuple(min(s * factor, 1) for s in self.scale)
    )

  def __call__(
    self,
    pixels: Pixels,
    label: labels.Label | None,
    size: int,
    rng: np.random.Generator,
    mirrored_classes: np.ndarray | None = None,
  ) -> tuple[UInt8[np.ndarray, "s s 3"], UInt8[np.ndarray, "s s"] | None]:
    height, width = pixels.shape[:2]
    box = left, top, right, bottom = self._box(width, height, rng)
    photo = Image.fromarray(pixels[top:bottom, left:right])
    photo = photo.resize((size, size), Image.Resampling.LANCZOS, reducing_gap=3)
    if self.color:
      photo = photo.convert("RGB", _color_matrix(self.color, rng))
    moves = []
    if mirrored := self.flip and rng.random() < 0.5:
      moves.append(Image.Transpose.FLIP_LEFT_RIGHT)
    if rng.random() < self.turn:
      moves.append(Image.Transpose(Image.Transpose.ROTATE_90 + int(rng.integers(3))))
    image = _moved(photo, moves)
    if label is None:
      return image, None
    label = _moved(_label_crop(label, box, width, height, size), moves)
    if mirrored and mirrored_classes is not None:
      label = mirrored_classes.take(label)
    return image, label

  def _box(self, width: int, height: int, rng: np.random.Generator) -> Box:
    short = min(width, height)
    share = rng.uniform(self.scale[0], self.scale[1])
    spans = []
    for length in (width, height):
      side = max(round(share * (length if self.crop == "squash" else short)), 1)
      room = short if self.crop == "center" else length
      start = (length - room) // 2 + int(rng.integers(room - side + 1))
      spans.append((start, start + side))
    (left, right), (top, bottom) = spans
    return left, top, right, bottom


def _label_crop(
  label: labels.Label, box: Box, width: int, height: int, size: int
) -> Image.Image:
  """The photo's box, from a label that may have another resolution."""
  rows, columns = label.shape
  left, top, right, bottom = box
  scaled = (
    left * columns / width,
    top * rows / height,
    right * columns / width,
    bottom * rows / height,
  )
  return Image.fromarray(label).resize((size, size), Image.Resampling.NEAREST, scaled)


def _moved(image: Image.Image, moves: list[Image.Transpose]) -> np.ndarray:
  for move in moves:
    image = image.transpose(move)
  return np.asarray(image)


def _color_matrix(strength: float, rng: np.random.Generator) -> tuple[float, ...]:
  """Hue, saturation, contrast and brightness as one affine map of RGB."""
  hue, saturation, contrast, brightness = strength * rng.uniform(-1, 1, 4)
  cos, sin = math.cos(hue * math.pi / 3), math.sin(hue * math.pi / 3)
  matrix = cos * np.eye(3) + sin * _AROUND_GREY + (1 - cos) / 3
  matrix = ((1 + 0.8 * saturation) * np.eye(3) - 0.8 * saturation * _LUMA) @ matrix
  slope, gain = 1.5**contrast, 1.5**brightness
  offset = np.full((3, 1), gain * 128 * (1 - slope))
  return tuple(np.hstack([gain * slope * matrix, offset]).ravel().tolist())
