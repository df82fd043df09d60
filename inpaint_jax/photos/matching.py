"""Finds, for each patch of a filled hole, the known patch that is most like it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from inpaint_jax.photos import resample

Area = Bool[np.ndarray, "h w"]
Map = Float[np.ndarray, "h w"]
Corners = Int[np.ndarray, "n 2"]

# Weights against a difference in colour, where black to white is 1.
_ROUGHNESS = 2.0
_DISTANCE = 0.14  # Across the whole view.
_WEAR = 0.5  # A source costs this share more each time it is used, or it would tile.


class Matches(NamedTuple):
  """Top left corners of square patches. Targets lie on a grid of `stride`."""

  side: int
  stride: int
  targets: Corners
  sources: Corners


def match(
  fill: Float[np.ndarray, "h w c"], roughness: Map, known: Area, wanted: Area
) -> Matches:
  """Covers `wanted` with patches; with none, if no patch is wholly `known`.

  A model's fill is softer than a photo, so on colour alone the smoothest source would
  always win. A source must also be as rough as the nearby rim of the hole.
  """
  for side in (16, 8, 4):
    step, stride = max(side // 8, 1), 3 * side // 4
    sources = step * np.argwhere(_counts(known, side)[::step, ::step] == side**2)
    if len(sources) >= 64 and 16 * side <= max(known.shape):
      break
  if len(sources) == 0:
    return Matches(side, stride, sources, sources)
  targets = stride * np.argwhere(_counts(wanted, side)[::stride, ::stride])

  looks = np.dstack([resample.blur(fill, 1), _ROUGHNESS * _spread(roughness, known)])
  padded = np.pad(looks, [(0, side), (0, side), (0, 0)], "edge")
  patches = sliding_window_view(padded, (side, side), (0, 1))[..., ::step, ::step]

  def describe(corners: Corners) -> Float[np.ndarray, "n features"]:
    length = patches[0, 0].size
    pixels = patches[corners[:, 0], corners[:, 1]].reshape(-1, length) / length**0.5
    return np.hstack([pixels, _DISTANCE * corners / max(known.shape)], dtype=np.float32)

  best = _nearest(describe(targets), describe(sources), sources, side // 2)
  return Matches(side, stride, targets, sources[best])


def _counts(area: Area, side: int) -> Int[np.ndarray, "h w"]:
  """How many pixels of `area` the patch at each corner holds."""
  table = np.pad(area, (1, side - 1)).cumsum(0).cumsum(1)
  rows = table[side:] - table[:-side]
  return rows[:, side:] - rows[:, :-side]


def _spread(x: Map, known: Area) -> Map:
  """Smooths `x` where it is known, and extends it from there, nearest values first."""
  both = np.stack([np.where(known, x, 0), known], 2)
  radii = (3, 12, 48, max(x.shape))
  sums = np.sum([resample.blur(both, radius) / radius**2 for radius in radii], 0)
  return sums[..., 0] / sums[..., 1]


def _nearest(
  queries: Float[np.ndarray, "m d"],
  keys: Float[np.ndarray, "n d"],
  places: Corners,
  reach: int,
) -> list[int]:
  """Each query's nearest key. Keys within `reach` of a chosen place wear out."""
  lengths, wear = (keys**2).sum(1), np.ones(len(keys), np.float32)
  rows, columns = places.T.copy()
  best = []
  for block in np.array_split(queries, len(queries) // 64 + 1):
    for query, products in zip(block, block @ keys.T, strict=True):
      distances = lengths - 2 * products + (query @ query + 1e-6)
      best.append(int((distances * wear).argmin()))
      y, x = places[best[-1]]
      near = slice(*rows.searchsorted([y - reach, y + reach + 1]))
      wear[near] += _WEAR * (np.abs(columns[near] - x) <= reach)
  return best
