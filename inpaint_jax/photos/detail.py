"""Carries fine detail into a hole that the model filled at a smaller scale.

Each patch of the small fill finds the known patch that is most like it. What that known
patch lost in shrinking, its high-frequency residual, is added to the enlarged fill.
The idea is the residual aggregation of Yi et al., CVPR 2020; here the patches are
matched on pixels, so it serves every model.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Shaped

from inpaint_jax.photos import matching, resample
from inpaint_jax.photos.crops import Box

_STRENGTH = 0.8  # Borrowed detail is a guess, and at full strength its misses show.
_REACH = 3  # Of the enlarging kernel and the rounding of a position, in small pixels.
_SOFT = 1


def enlarge(
  fill: Float[np.ndarray, "h w c"],
  photo: Shaped[np.ndarray, "height width c"],
  known: Bool[np.ndarray, "h w"],
  box: Box,
  contrast: float,
) -> Iterator[tuple[slice, Float[np.ndarray, "rows columns c"]]]:
  """Yields `fill` at the photo's scale within `box`, a strip of rows at a time.

  Args:
    fill: the photo, shrunk and filled, in the photo's own units.
    photo: the photo at full size.
    known: the small pixels whose whole area is known. Only they lend detail.
    box: the part of the photo that is wanted.
    contrast: the distance from black to white.
  """
  down, across = (_Axis(fill.shape[i], photo.shape[i]) for i in (0, 1))
  # A model's finest octave is weak and can hold a grid, so the residual replaces it.
  soft = resample.blur(fill, _SOFT)
  probes = resample.nearest(resample.nearest(photo, down.small, 0), across.small, 1)
  roughness = np.abs(probes - soft).mean(2, np.float32)
  wanted = np.zeros_like(known)
  wanted[down.shrink(box[0]), across.shrink(box[1])] = True
  side, stride, targets, sources = matching.match(
    fill / contrast, roughness / contrast, known, wanted & ~known
  )
  wide_soft = resample.along_columns(across.weights, soft)
  wide_fill = wide_soft[:, box[1]]

  def residual(y: int, x: int, height: int, width: int) -> np.ndarray:
    rows, columns = down.source(y, height), across.source(x, width)
    band = slice(max(y - _REACH, 0), y + side + _REACH)
    weights = down.weights[rows, band]
    return photo[rows, columns] - np.tensordot(weights, wide_soft[band, columns], 1)

  overhang = wide_fill[:0]
  for top in range(0, len(fill), stride):
    rows, row_fade = down.patch(top, stride, side)
    detail = np.zeros((len(row_fade), *wide_fill.shape[1:]), np.float32)
    in_row = targets[:, 0] == top
    for (_, left), (y, x) in zip(targets[in_row], sources[in_row], strict=True):
      columns, fade = across.patch(left, stride, side)
      patch = residual(y, x, len(row_fade), len(fade))
      patch *= fade[:, None].repeat(fill.shape[2], 1)
      in_box, in_patch = _overlap(box[1], columns)
      detail[:, in_box] += patch[:, in_patch]
    detail *= _STRENGTH * row_fade[:, None, None]
    detail[: len(overhang)] += overhang
    done = slice(rows.start, down.at(top + stride))
    overhang = detail[done.stop - done.start :]
    in_box, in_strip = _overlap(box[0], done)
    if in_box.stop > in_box.start:
      where = slice(box[0].start + in_box.start, box[0].start + in_box.stop)
      smooth = resample.along_rows(down.weights[where], wide_fill)
      yield where, smooth + detail[in_strip]


class _Axis:
  """Moves between small and large pixels along rows, or along columns."""

  def __init__(self, small: int, large: int):
    self.small, self.large = small, large
    self.weights = resample.weights(small, large, sharp=True)

  def at(self, small: int) -> int:
    return min(round(int(small) * self.large / self.small), self.large)

  def shrink(self, part: slice) -> slice:
    stop = -(-part.stop * self.small // self.large)
    return slice(part.start * self.small // self.large, stop)

  def source(self, start: int, length: int) -> slice:
    first = min(self.at(start), self.large - length)
    return slice(first, first + length)

  def patch(
    self, start: int, stride: int, side: int
  ) -> tuple[slice, Float[np.ndarray, " length"]]:
    """Where a patch lies, and how it fades into its neighbours.

    The squares of overlapping fades add to one, which keeps the grain's strength.
    """
    first, inner, outer, last = (
      self.at(start + step) for step in (0, side - stride, stride, side)
    )
    share = np.ones(last - first, np.float32)
    if start:
      share[: inner - first] = (np.arange(inner - first) + 0.5) / (inner - first)
    share[outer - first :] = (np.arange(last - outer, 0, -1) - 0.5) / (last - outer)
    return slice(first, last), np.sqrt(share)


def _overlap(a: slice, b: slice) -> tuple[slice, slice]:
  """The common part of two ranges, counted from the start of each."""
  start = max(a.start, b.start)
  stop = max(min(a.stop, b.stop), start)
  return slice(start - a.start, stop - a.start), slice(start - b.start, stop - b.start)
