"""Finds the hole that a mask, or a photo's own transparency, means."""

import math
import os
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Shaped

from inpaint_jax.errors import InputError
from inpaint_jax.photos import files, resample
from inpaint_jax.photos.files import Photo

MAX_DILATE = 1000
ALPHA_HOLES = ("opaque", "transparent")

Hole = Bool[np.ndarray, "h w"]
Tell = Callable[[str], None]


def read_hole(
  file: files.File, shape: tuple[int, int] | None = None, photo: Photo | None = None
) -> Hole:
  """The hole of a mask file, scaled to `shape` if that is given and the aspect fits."""
  mask = files.read(file, pixels_only=True)
  with files.naming("the mask" if isinstance(file, bytes) else os.fspath(file)):
    hole = from_mask(mask, photo)
    return hole if shape is None else fit(hole, shape)


def find(
  photo: Photo,
  mask: Photo | None,
  *,
  invert: bool = False,
  dilate: int = 0,
  alpha_hole: str | None = None,
  tell: Tell,
) -> Hole:
  """The pixels of `photo` to fill. `tell` hears of anything the user should check."""
  if not 0 <= dilate <= MAX_DILATE:
    raise InputError(f"dilate must be from 0 to {MAX_DILATE} pixels, not {dilate}")
  if alpha_hole not in (None, *ALPHA_HOLES):
    raise InputError(f"alpha_hole must be opaque or transparent, not {alpha_hole!r}")
  if mask is not None:
    hole = from_mask(mask, photo, alpha_hole)
  elif photo.alpha is None or not (hole := _erased(photo.alpha)).any():
    raise InputError("no mask was given and no pixel is transparent")
  elif alpha_hole == "opaque":
    hole = ~hole
  hole = grow(fit(~hole if invert else hole, photo.shape), dilate)

  share = np.count_nonzero(hole) / hole.size
  if share == 1:
    raise InputError(
      "the hole covers the whole picture, so there is nothing to fill it from"
    )
  if mask is not None and mask.shape != photo.shape:
    tell(f"the mask was scaled from {_size(mask.shape)} to {_size(photo.shape)}")
  if share == 0:
    tell("the mask is empty, so nothing was filled")
  elif share > 0.75 and not invert:
    tell(f"the hole covers {share:.0%} of the picture; white is hole (see --invert)")
  return hole


def from_mask(
  mask: Photo, photo: Photo | None = None, alpha_hole: str | None = None
) -> Hole:
  """The hole at the mask's own size."""
  alpha = mask.alpha
  # Much faster than a reduction over the short last axis.
  strength = mask.colour[..., 0]
  for channel in range(1, mask.colour.shape[2]):
    strength = np.maximum(strength, mask.colour[..., channel])
  if alpha is None or alpha.min() == alpha.max():
    if _shows(mask, photo, share=0.5) and _is_textured(mask):
      raise InputError(
        "the mask is a copy of the photo; paint the hole white on black, or erase it"
      )
    return _strong(strength)

  if alpha_hole == "opaque":
    return _strong(alpha)
  if alpha_hole == "transparent" or _shows(mask, photo, share=0.9):
    return ~_strong(alpha)
  strokes = _strong(np.multiply(strength, alpha, dtype=np.float32))
  uniform = all(
    np.ptp(mask.colour[..., channel]) <= strength.max() / 16
    for channel in range(mask.colour.shape[2])
  )
  if uniform or not strokes.any() or _is_textured(mask):
    raise InputError(
      "the mask is ambiguous, as either its opaque or its transparent part could be "
      "the hole; choose with --alpha-hole opaque or --alpha-hole transparent"
    )
  return strokes


def fit(hole: Hole, shape: tuple[int, int]) -> Bool[np.ndarray, "height width"]:
  """Scales a hole drawn on a larger or smaller view of the same picture."""
  (h, w), (height, width) = hole.shape, shape
  if (h, w) == (height, width):
    return hole
  # Whoever scaled the view rounded each side to a whole pixel.
  if abs(h * width - w * height) > max(h, w, height, width):
    raise InputError(
      f"the mask is {_size((h, w))} and the photo {_size(shape)}, another aspect ratio"
    )
  for axis, new in enumerate(shape):
    old = hole.shape[axis]
    if new < old:  # Any hole pixel counts, so that a thin line survives.
      hole = np.logical_or.reduceat(hole, np.arange(new) * old // new, axis)
    else:
      hole = resample.nearest(hole, new, axis)
  return hole


def grow(hole: Hole, radius: int) -> Hole:
  """Adds every pixel within `radius` of the hole."""
  if radius == 0:
    return hole
  # A disc is a stack of rows. Eight rows share a byte while those are widened.
  packed = np.packbits(hole, axis=0)
  grown, reach = hole.copy(), -1
  for rise in range(min(radius, len(hole) - 1), -1, -1):
    wanted = math.isqrt(radius**2 - rise**2)
    for _ in range(max(reach, 0), wanted):
      packed[:, 1:] |= packed[:, :-1].copy()
      packed[:, :-1] |= packed[:, 1:].copy()
    if wanted > reach:
      wide = np.unpackbits(packed, axis=0, count=len(hole)).view(bool)
    reach = wanted
    grown[rise:] |= wide[: len(hole) - rise]
    grown[: len(hole) - rise] |= wide[rise:]
  return grown


def _size(shape: tuple[int, int]) -> str:
  return f"{shape[1]}x{shape[0]}"


def _strong(strength: Shaped[np.ndarray, "h w"]) -> Hole:
  """Where a mask reaches half of its own maximum."""
  top = np.nanmax(strength).item()
  if not top > 0:
    return np.zeros(strength.shape, bool)
  return strength >= (top / 2 if strength.dtype.kind == "f" else (top + 1) // 2)


def _erased(alpha: Shaped[np.ndarray, "h w"]) -> Hole:
  """What is mostly transparent, with the soft rim that an eraser leaves around it."""
  core, touched = ~_strong(alpha), alpha < alpha.max()
  if np.count_nonzero(touched) <= np.count_nonzero(core):
    return core
  from scipy import ndimage

  labels, count = ndimage.label(touched)
  reached = np.zeros(count + 1, bool)
  reached[labels[core]] = True
  return reached[labels]


def _probe(picture: Photo) -> Photo:
  """A 64x64 lattice of pixels, in [0, 1]."""
  rows, columns = ((np.arange(64) + 0.5) * side // 64 for side in picture.shape)
  pixels = picture.pixels[np.ix_(rows.astype(int), columns.astype(int))]
  return Photo(pixels / np.float32(files.white(pixels.dtype)))


def _solid(probe: Photo) -> Bool[np.ndarray, "64 64"]:
  return np.ones(probe.shape, bool) if probe.alpha is None else probe.alpha > 0.99


def _is_textured(mask: Photo) -> bool:
  """Whether the opaque part is many colours, as a photo is, rather than paint."""
  probe = _probe(mask)
  shades = np.rint(probe.colour[_solid(probe)] * 31)
  _, counts = np.unique(shades, axis=0, return_counts=True)
  return bool(np.sort(counts)[-4:].sum() < 0.5 * len(shades))


def _shows(mask: Photo, photo: Photo | None, share: float) -> bool:
  """Whether the mask's opaque part is the photo. A flat colour may match by chance."""
  if photo is None:
    return False
  probe = _probe(mask)
  solid = _solid(probe)
  seen, truth = probe.colour[solid], _probe(photo).colour[solid]
  if len(seen) == 0 or np.ptp(seen, axis=0).max() < 0.05:
    return False
  # At another scale, the two lattices fall on slightly different places.
  tolerance = 0.03 if mask.shape == photo.shape else 0.15
  return bool((np.abs(seen - truth).max(-1) <= tolerance).mean() >= share)
