"""Draws photos so that a large source does not drown the small ones."""

import math
import os
import posixpath

import numpy as np

from inpaint_jax import errors
from inpaint_jax.data import listing


def _parse(weights: str) -> dict[str, float]:
  try:
    pairs = (item.rsplit("=", 1) for item in weights.split(",") if item.strip())
    factors = {source.strip(): float(factor) for source, factor in pairs}
    if all(0 <= factor < math.inf for factor in factors.values()):
      return factors
  except ValueError:
    pass
  raise errors.InputError(
    f"data.weights is {weights!r}, not like 'flowers=0.3,scans=2'"
  )


def cumulative_chances(
  names: listing.Names, balance: float, weights: str
) -> np.ndarray:
  """The running sum of each photo's chance, ending at 1.

  A source is a folder at the first level where the names part. One of n photos is
  drawn in proportion to n ** (1 - balance), times its factor in `weights`.
  """
  shared = posixpath.commonpath([posixpath.dirname(end(names)) for end in (min, max)])
  common = len(shared) + 1 if shared else 0
  folders = np.array([name[common : name.find(b"/", common) + 1] for name in names])
  found, source, counts = np.unique(folders, return_inverse=True, return_counts=True)
  known = [os.fsdecode(folder).rstrip("/") for folder in found]
  factors = _parse(weights)
  if unknown := sorted(factors.keys() - set(known)):
    raise errors.InputError(
      f"data.weights names {unknown[0]!r}, but the sources are {', '.join(known[:20])}"
    )
  each = np.array([factors.get(name, 1.0) for name in known]) / counts**balance
  running = np.cumsum(each[source])
  if not running[-1]:
    raise errors.InputError("data.weights leaves no photo to train on")
  return running / running[-1]
