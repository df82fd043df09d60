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

  thin, wide = touched.copy(), []
  if 2 * cell * max(touched[_bounds(touched)].shape) > _SNAP * size:
    for cells, (top, left), side in _wide_parts(counts, size, cell):
      thin[top : top + len(cells), left : left + cells.shape[1]] &= ~cells
      wide += _cover(cells, (top, left), min(side, max(shape)), shape, size, cell)
  # Thin parts go first, and then serve as context and as detail for the wide ones.
  groups = list(_cover(thin, (0, 0), size, shape, size, cell)), wide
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
) -> Iterator[tuple[Cells, tuple[int, int], float]]:
  """The thick parts of the hole: their cells, first cell and side of view."""
  from scipy import ndimage  # Slow to import, and a small hole does not need it.

  solid = counts > 0.9 * cell**2
  solid.flat[counts.argmin()] = False
  depth = ndimage.distance_transform_cdt(solid, "chessboard")
  todo = [(counts > 0, 0, 0, False)]
  while todo:
    region, top, left, is_body = todo.pop()
    labels, _ = ndimage.label(region, np.ones((3, 3)))
    depths = depth[top : top + len(region), left : left + region.shape[1]]
    boxes = ndimage.find_objects(labels)
    for label in np.unique(labels[region & (_RADII * cell * depths > _SNAP * size)]):
      box = boxes[label - 1]
      cells, corner = labels[box] == label, (top + box[0].start, left + box[1].start)
      radius, length = int(depths[box][cells].max()), max(cells.shape)
      if is_body or length <= _CORE * _RADII * radius:
        side = cell * min(2 * length, _RADII * radius)
        yield cells, corner, side if side > _SNAP * size else size
        continue
      # A body with thinner limbs: each gets a scale of its own.
      heart = cells & (depths[box] > radius // 3)
      body = cells & ndimage.maximum_filter(heart, radius + 5)
      todo += [(body, *corner, True), (cells & ~body, *corner, False)]


def _cover(
  cells: Cells,
  corner: tuple[int, int],
  side: float,
  shape: tuple[int, ...],
  size: int,
  cell: int,
) -> Iterator[Crop]:
  """Covers `cells` from the top down, each crop taking as many as its core holds."""
  core = max(int(_CORE * side / cell), 1)
  tall, broad = (
    count if side >= length else min(core, count)
    for count, length in zip(cells.shape, shape, strict=True)
  )
  cells = cells.copy()
  for top in np.flatnonzero(cells.any(1)):
    while cells[top].any():
      first = int(cells[top].argmax())
      start = max(first - broad + 1, 0)
      band = cells[top : top + tall, start : first + broad].sum(0)
      left = start + int(np.convolve(band, np.ones(broad, int), "valid").argmax())
      taken = cells[top : top + tall, left : left + broad]
      yield _crop(taken, (corner[0] + top, corner[1] + left), side, shape, size, cell)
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
