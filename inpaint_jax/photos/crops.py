"""Plans the square views of a photo that a model of one size fills, one after another.

The thickness of a hole sets its scale, not its length: a scratch is followed at full
detail, and a wide hole is seen from far enough to be at most half of the view. The
plan is made on a coarse grid of cells, so it costs little at any photo size.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int

Box = tuple[slice, slice]
Cells = Bool[np.ndarray, "rows columns"]

_CORE = 0.75  # The middle of a view, where it fills. The rest is context.
_RADII = 8  # The side of a view of a long hole, in half-thicknesses of that hole.
_SNAP = 1.25  # A view up to this much larger than the model is not worth resampling.


@dataclasses.dataclass(frozen=True)
class Crop:
  """One pass of the model.

  Attributes:
    window: what it sees. Where the photo is narrower than a square, it is mirrored.
    scale: photo pixels per model pixel.
    box: the bounds of what it fills.
    cells: the squares of `box`, `cell` pixels wide, whose hole pixels it fills.
  """

  window: Box
  scale: float
  box: Box
  cells: Cells
  cell: int

  def claim(self) -> Bool[np.ndarray, "h w"]:
    """`cells`, pixel by pixel."""
    height, width = (part.stop - part.start for part in self.box)
    return self.cells.repeat(self.cell, 1)[:, :width].repeat(self.cell, 0)[:height]


def plan(
  hole: Bool[np.ndarray, "h w"], size: int, whole: bool = False
) -> list[list[Crop]]:
  """Waves of crops that together fill each hole pixel once.

  A crop sees what earlier waves filled, so neighbours join without a seam. Crops of one
  wave do not see each other's pixels, so they may be batched in any way.
  """
  shape, cell = hole.shape, max(size // 16, 4)
  counts = _count(hole, cell)
  touched = counts > 0
  if not touched.any():
    return []
  if whole or max(shape) <= size:
    # A small photo is magnified by a whole number, which keeps its pixels aligned.
    side = max(max(shape), size / max(size // max(shape), 1))
    return [[_crop(touched, (0, 0), side, shape, size, cell)]]

  thin = touched.copy()
  wide: list[Crop] = []
  for cells, side in _wide_parts(counts, size, cell):
    thin &= ~cells
    wide += _cover(cells, min(side, max(shape)), shape, size, cell)
  # Thin parts go first, and then serve as context and as detail for the wide ones.
  groups = list(_cover(thin, size, shape, size, cell)), wide
  return [wave for group in groups for wave in _waves(group, touched.shape)]


def _count(hole: Bool[np.ndarray, "h w"], cell: int) -> Int[np.ndarray, "rows columns"]:
  """The hole pixels in each cell. The last row and column of pixels extend outwards."""
  padded = np.pad(hole, [(0, -side % cell) for side in hole.shape], "edge")
  rows = padded.view(np.uint8).reshape(-1, cell, padded.shape[1]).sum(1, np.uint16)
  return rows.reshape(len(rows), -1, cell).sum(2, np.uint16)


def _bounds(cells: Cells) -> Box:
  rows, columns = np.flatnonzero(cells.any(1)), np.flatnonzero(cells.any(0))
  return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _wide_parts(
  counts: Int[np.ndarray, "rows columns"], size: int, cell: int
) -> Iterator[tuple[Cells, float]]:
  """The thick parts of the hole, thickest first, and the side of view for each."""
  depth, inner = np.zeros_like(counts), counts > 0.9 * cell**2
  inner.flat[counts.argmin()] = False
  while inner.any():
    depth += inner
    inner = ~_grow(~inner)

  left = counts > 0
  while _RADII * cell * (radius := int(depth.max())) > _SNAP * size:
    seed = np.zeros_like(left)
    seed.flat[depth.argmax()] = True
    compact = int(_CORE * _RADII * radius)
    part = _grow(seed, compact, within=left)
    if max(part[_bounds(part)].shape) > compact:
      # Too long for one view: take the body, and leave thinner limbs their own scale.
      heart = _grow(seed, left.size, within=depth > radius // 3)
      part = _grow(heart, radius // 2 + 2, within=left)
    side = cell * min(2 * max(part[_bounds(part)].shape), _RADII * radius)
    yield part, side if side > _SNAP * size else size
    left[part], depth[part] = False, 0


def _grow(cells: Cells, steps: int = 1, within: Cells | None = None) -> Cells:
  """Spreads to the eight neighbours. Importing SciPy for this takes far longer."""
  for _ in range(steps):
    tall = cells.copy()
    tall[1:] |= cells[:-1]
    tall[:-1] |= cells[1:]
    grown = tall.copy()
    grown[:, 1:] |= tall[:, :-1]
    grown[:, :-1] |= tall[:, 1:]
    if within is not None:
      grown &= within
    if np.array_equal(cells, grown):
      break
    cells = grown
  return cells


def _cover(
  cells: Cells, side: float, shape: tuple[int, ...], size: int, cell: int
) -> Iterator[Crop]:
  """Covers `cells` from the top down, each crop taking as many as its core holds."""
  core = max(int(_CORE * side / cell), 1)
  tall, broad = (
    count if side >= length else min(core, count)
    for count, length in zip(cells.shape, shape, strict=True)
  )
  cells = cells.copy()
  for top in np.flatnonzero(cells.any(1)).tolist():
    while cells[top].any():
      first = int(cells[top].argmax())
      start = max(first - broad + 1, 0)
      band = cells[top : top + tall, start : first + broad].sum(0)
      left = start + int(np.convolve(band, np.ones(broad, int), "valid").argmax())
      taken = cells[top : top + tall, left : left + broad]
      yield _crop(taken, (top, left), side, shape, size, cell)
      taken[:] = False


def _crop(
  cells: Cells,
  corner: tuple[int, int],
  side: float,
  shape: tuple[int, ...],
  size: int,
  cell: int,
) -> Crop:
  """The view centred on `cells`, moved to lie inside the photo."""
  bounds, box, window = _bounds(cells), [], []
  for part, offset, length in zip(bounds, corner, shape, strict=True):
    start = int(part.start + offset) * cell
    stop = min(int(part.stop + offset) * cell, length)
    extent = min(int(side), length)
    first = min(max((start + stop - extent) // 2, 0), length - extent)
    box.append(slice(start, stop))
    window.append(slice(first, first + extent))
  return Crop(
    (window[0], window[1]), side / size, (box[0], box[1]), cells[bounds].copy(), cell
  )


def _waves(crops: list[Crop], grid: tuple[int, ...]) -> list[list[Crop]]:
  """Puts each crop in the first wave where it neither sees nor is seen by another."""
  waves: list[tuple[list[Crop], Cells, Cells]] = []
  for crop in crops:
    window, box = (
      tuple(slice(part.start // crop.cell, -(-part.stop // crop.cell)) for part in area)
      for area in (crop.window, crop.box)
    )
    for wave, seen, written in waves:  # noqa: B007
      if not (seen[box].any() or written[window].any()):
        break
    else:
      wave, seen, written = [], np.zeros(grid, bool), np.zeros(grid, bool)
      waves.append((wave, seen, written))
    wave.append(crop)
    seen[window] = written[box] = True
  return [wave for wave, _, _ in waves]
