"""Running totals of scores, by mask type and hole ratio."""

import collections
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from inpaint_jax.evaluation import catalog, distribution

Row = dict[str, Any]

CONFIDENCE = 0.95
IDENTICAL_PSNR = 100.0
_OF_SETS = ("fid", "pids", "uids")


class _Key(NamedTuple):
  mask: str | None
  tenth: int | None  # k stands for holes of more than k, up to k + 1, tenths.


@dataclasses.dataclass
class _Cell:
  """Per score: [count, sum, sum of squares], or the pixel counts of mIoU."""

  count: int = 0
  sums: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
  features: list[np.ndarray] = dataclasses.field(default_factory=list)


class Tally:
  """Its memory does not grow with the pictures, but for Inception's features."""

  def __init__(self, names: Sequence[str]):
    self._of_sets = [name for name in names if name in _OF_SETS]
    self._cells: dict[_Key, _Cell] = collections.defaultdict(_Cell)

  def add(
    self,
    scores: Mapping[str, np.ndarray],
    row: int,
    mask: str | None = None,
    hole_ratio: float | None = None,
  ) -> None:
    """Counts one row of a scored batch, under its mask type if it has one."""
    values: dict[str, Any] = {name: column[row] for name, column in scores.items()}
    tenth = None
    if hole_ratio is not None:
      values["hole_ratio"] = hole_ratio
      tenth = max(math.ceil(round(hole_ratio * 10, 9)) - 1, 0)
    cell = self._cells[_Key(mask, tenth)]
    cell.count += 1
    if "features" in values:
      cell.features.append(values.pop("features").copy())
    for name, value in values.items():
      if np.ndim(value) == 0:
        value = float(value) ** np.arange(3) if value != math.inf else np.zeros(3)
      cell.sums[name] = cell.sums.get(name, 0.0) + value.astype(np.float64)

  def summary(self) -> Row:
    """The overall scores, then the same by mask type and by hole ratio."""
    keys = tuple(self._cells)
    of_sets = functools.cache(self._set_scores)

    def row(keys: tuple[_Key, ...], sets: bool = True) -> Row:
      means, intervals = self._means(keys)
      scores = means | (of_sets(keys) if sets else {})
      order = ("count", *catalog.METRICS, "hole_ratio", "identical")
      return {n: scores[n] for n in order if n in scores} | {"intervals": intervals}

    def by_ratio(keys: tuple[_Key, ...], sets: bool) -> dict[str, Row]:
      tenths = sorted({key.tenth for key in keys if key.tenth is not None})
      return {
        f"{10 * t}-{10 * t + 10}": row(tuple(k for k in keys if k.tenth == t), sets)
        for t in tenths
      }

    by_mask = {}
    for mask in dict.fromkeys(key.mask for key in keys if key.mask is not None):
      own = tuple(key for key in keys if key.mask == mask)
      by_mask[mask] = row(own) | {"by_hole_ratio": by_ratio(own, sets=own == keys)}
    return row(keys) | {"by_mask": by_mask, "by_hole_ratio": by_ratio(keys, sets=True)}

  def _means(self, keys: Sequence[_Key]) -> tuple[Row, dict[str, list[float]]]:
    cells = [self._cells[key] for key in keys]
    means: Row = {"count": sum(cell.count for cell in cells)}
    intervals = {}
    for name in cells[0].sums if cells else ():
      sums = np.sum([cell.sums[name] for cell in cells], 0)
      if sums.ndim == 2:
        shared, either = sums[:, sums[1] > 0]
        if len(either):
          means[name] = float(np.mean(shared / either))
        continue
      count, total, squares = map(float, sums)
      means[name] = mean = total / count if count else IDENTICAL_PSNR
      if name == "psnr":
        means["identical"] = means["count"] - int(count)
      if count > 1 and name in catalog.METRICS:
        variance = max(squares - total * mean, 0) / (count - 1)
        student = float(special.stdtrit(count - 1, (1 + CONFIDENCE) / 2))
        reach = student * math.sqrt(variance / count)
        intervals[name] = [mean - reach, mean + reach]
    return means, intervals

  def _set_scores(self, keys: tuple[_Key, ...]) -> dict[str, float]:
    pairs = [pair for key in keys for pair in self._cells[key].features]
    if len(pairs) < 2:
      return {}
    real, filled = ([pair[side] for pair in pairs] for side in (0, 1))
    scores = {}
    if "fid" in self._of_sets:
      scores["fid"] = distribution.frechet_distance(real, filled)
    if self._of_sets != ["fid"]:
      scores["pids"], scores["uids"] = distribution.discriminative_scores(real, filled)
    return {name: scores[name] for name in self._of_sets}
