"""A photo while it is being filled: cuts out views and pastes the fills back."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

from inpaint_jax.photos import detail, files, resample
from inpaint_jax.photos.crops import Crop
from inpaint_jax.photos.files import Photo


class View(NamedTuple):
  """What the model is given, and the share of each pixel that was known.

  `known` spans the crop's window; `image` and `hole` mirror that out to a square.
  """

  image: Float[np.ndarray, "s s 3"]
  hole: Bool[np.ndarray, "s s"]
  known: Float[np.ndarray, "h w"]


def _unpad(square: np.ndarray, view: View) -> np.ndarray:
  """The part of a model's output that shows the window."""
  (top, _), (left, _) = _margins(view.known.shape, len(square))
  return square[top : top + len(view.known), left : left + view.known.shape[1]]


def _margins(shape: tuple[int, ...], size: int) -> list[tuple[int, int]]:
  return [((size - side) // 2, (size - side + 1) // 2) for side in shape]


class Canvas:
  """Starts by wiping the hole, so that nothing later can depend on what was there."""

  def __init__(self, photo: Photo, hole: Bool[np.ndarray, "h w"]):
    self._photo, self._hole = photo, hole
    self._result = Photo(photo.pixels.copy(), photo.metadata)
    self._colour = self._result.colour
    self._unknown = hole.copy()
    # A clear pixel's colour is whatever an editor left there, and NaN is no colour.
    if photo.alpha is not None:
      self._unknown |= photo.alpha == 0
    floats = photo.pixels.dtype.kind == "f"
    if floats:
      self._unknown |= ~np.isfinite(photo.colour).all(2)
    self._hidden = self._unknown & ~hole if floats or photo.alpha is not None else None
    _copy(self._colour, np.zeros((), self._colour.dtype), self._unknown)
    self._black, self._white = 0.0, files.white(photo.pixels.dtype)
    if floats:
      self._black = min(float(self._colour.min()), 0)
      self._white = max(float(self._colour.max()), 1)
    self._half = (self._white - self._black) / 2

  def view(self, crop: Crop, size: int) -> View:
    colour = self._colour[crop.window]
    height, width = (max(round(side / crop.scale), 1) for side in colour.shape[:2])
    known = resample.resize(~self._unknown[crop.window], (height, width))
    # Unknown pixels are zero, so this is the mean of the known ones alone.
    mean = resample.resize(colour, (height, width)) / known.clip(1e-3)[..., None]
    hole, margins = known < 0.5, _margins(known.shape, size)
    image = (mean - self._black) / self._half - 1
    _copy(image, np.zeros((), image.dtype), hole)
    image = np.pad(
      np.broadcast_to(image, (height, width, 3)), [*margins, (0, 0)], "symmetric"
    )
    return View(image, np.pad(hole, margins, "symmetric"), known)

  def paste(self, crop: Crop, view: View, filled: Float[np.ndarray, "s s 3"]) -> None:
    fill = (_unpad(filled, view) + 1) * self._half + self._black
    if self._colour.shape[2] == 1:
      fill = fill.mean(2, keepdims=True)
    window = self._colour[crop.window]
    rows, columns = (
      slice(part.start - outer.start, part.stop - outer.start)
      for part, outer in zip(crop.box, crop.window, strict=True)
    )
    claim = crop.claim() & self._hole[crop.box]
    if crop.scale > 1:
      known = view.known > 0.999
      strips = detail.enlarge(fill, window, known, (rows, columns), 2 * self._half)
    else:
      strips = iter([(rows, resample.resize(fill, window.shape[:2])[rows, columns])])
    for where, strip in strips:
      strip.clip(self._black, self._white, out=strip)
      if window.dtype.kind == "u":
        np.rint(strip, out=strip)
      own = claim[where.start - rows.start : where.stop - rows.start]
      _copy(window[where, columns], strip.astype(window.dtype), own)
    self._unknown[crop.box] &= ~claim

  def finish(self, opaque: bool) -> Photo:
    """The filled photo. With `opaque`, the hole loses its transparency."""
    if self._hidden is not None:
      _copy(self._colour, self._photo.colour, self._hidden)
    if opaque and (alpha := self._result.alpha) is not None:
      np.copyto(alpha, alpha.dtype.type(files.white(alpha.dtype)), where=self._hole)
    return self._result


class Sketch:
  """Lays what a model predicts in each view over the photo's frame, on black."""

  MAX_SIDE = 2048

  def __init__(self, shape: tuple[int, int]):
    self._zoom = min(self.MAX_SIDE / max(shape), 1)
    self._shape = [math.ceil(side * self._zoom) for side in shape]
    self.pictures: dict[str, UInt8[np.ndarray, "h w 3"]] = {}

  def paste(
    self, name: str, crop: Crop, view: View, picture: UInt8[np.ndarray, "s s 3"]
  ) -> None:
    if name not in self.pictures:
      self.pictures[name] = np.zeros((*self._shape, 3), np.uint8)
    rows, columns = (
      slice(int(part.start * self._zoom), math.ceil(part.stop * self._zoom))
      for part in crop.window
    )
    target, picture = self.pictures[name][rows, columns], _unpad(picture, view)
    for axis in (0, 1):
      picture = resample.nearest(picture, target.shape[axis], axis)
    target[:] = picture


def _copy(
  target: np.ndarray, source: np.ndarray, where: Bool[np.ndarray, "h w"]
) -> None:
  """One channel at a time: NumPy is slow to spread a mask over a short last axis."""
  source = np.broadcast_to(source, target.shape)
  for channel in range(target.shape[2]):
    np.copyto(target[..., channel], source[..., channel], where=where)
