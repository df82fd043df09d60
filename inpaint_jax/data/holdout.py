"""Keeps training and evaluation photos apart."""

import contextlib
import hashlib
import os

import numpy as np

from inpaint_jax import errors
from inpaint_jax.data import listing, sources

_PATIENCE = 200  # photos tried before all of a folder's count as alike


def first_readable(photos: sources.Photos, order: np.ndarray) -> int:
  """The first place in `order` whose photo can be decoded."""
  for place, index in enumerate(order[:_PATIENCE]):
    try:
      photos.read(index)
      return place
    except sources.Unreadable as error:
      last = error
  raise errors.InputError(f"no readable photo was found in {photos.root} ({last})")


def split(
  photos: sources.Photos, share: float
) -> tuple[sources.Photos, sources.Photos]:
  """Holds out about `share` of the photos, and at least one that can be read.

  The choice goes by file name, so it survives adding, moving and removing photos.
  """
  numbers = listing.hashes(photos.names)
  order = np.argsort(numbers, kind="stable")
  count = min(int(np.count_nonzero(numbers < share)), len(photos) // 2)
  count = max(count, first_readable(photos, order) + 1)
  if count == len(photos):
    raise errors.InputError(
      f"{photos.root} holds one readable photo; training needs another to hold out, "
      "or --config.data.eval_path=DIR"
    )
  return photos.take(np.sort(order[count:])), photos.take(np.sort(order[:count]))


def without(train: sources.Photos, held_out: sources.Photos) -> sources.Photos:
  """Drops the held-out files from `train`, where one folder lies in the other."""
  root, other = (listing.real_path(p.root).rstrip("/") + "/" for p in (train, held_out))
  paths = (other + held_out.name(index) for index in range(len(held_out)))
  shared = [os.fsencode(path[len(root) :]) for path in paths if path.startswith(root)]
  return train.take(~np.isin(train.names, shared)) if shared else train


class Copies:
  """Recognises the bytes of a held-out photo under any other name.

  Only held-out files of the same length as a training file are ever read for this.
  """

  def __init__(self, held_out: sources.Photos, lengths: np.ndarray):
    order = np.argsort(lengths)
    self._photos, self._lengths = held_out.take(order), lengths[order]
    self._digests: dict[int, set[bytes]] = {}

  def __contains__(self, encoded: bytes) -> bool:
    length = len(encoded)
    start, stop = np.searchsorted(self._lengths, [length, length + 1])
    if start == stop:
      return False
    if length not in self._digests:
      digests = set()
      for index in range(start, stop):
        with contextlib.suppress(sources.Unreadable):
          digests.add(hashlib.sha256(self._photos.encoded(index)).digest())
      self._digests[length] = digests
    return hashlib.sha256(encoded).digest() in self._digests[length]

  def cover(self, train: sources.Photos) -> bool:
    """Whether every training photo tried is a copy."""
    for index in train.spread(_PATIENCE):
      with contextlib.suppress(sources.Unreadable):
        if train.encoded(index) not in self:
          return False
    return True
