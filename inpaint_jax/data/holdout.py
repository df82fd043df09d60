"""Keeps training and evaluation photos apart."""

import os

import numpy as np

from inpaint_jax import errors
from inpaint_jax.data import listing, sources

_PATIENCE = 200  # unreadable photos in a row before a folder counts as unreadable


def first_readable(photos: sources.Photos, order: np.ndarray) -> int:
  """The first place in `order` whose photo can be decoded."""
  for place, index in enumerate(order[:_PATIENCE]):
    try:
      photos.read(index)
      return place
    except sources.Unreadable as error:
      last = error
  raise errors.InputError(f"{photos.root} holds too few readable photos ({last})")


def split(
  photos: sources.Photos, share: float
) -> tuple[sources.Photos, sources.Photos]:
  """Holds out about `share` of the photos, and at least one that can be read.

  The choice goes by file name, so it survives adding, moving and removing photos.
  """
  numbers = listing.hashes(photos.names)
  order = np.argsort(numbers, kind="stable")
  count = min(np.count_nonzero(numbers < share), len(photos) // 2)
  count = max(count, first_readable(photos, order) + 1)
  if count == len(photos):
    raise errors.InputError(
      f"{photos.root} holds one readable photo; training needs another to hold out, "
      "or --config.data.eval_path=DIR"
    )
  return photos.take(np.sort(order[count:])), photos.take(np.sort(order[:count]))


def without(train: sources.Photos, held_out: sources.Photos) -> sources.Photos:
  """Drops the training photos that are held-out files, or that those link to."""
  root = listing.real_path(train.root).rstrip("/") + "/"
  listed_root = listing.real_path(held_out.root).rstrip("/")
  paths = (f"{listed_root}/{held_out.name(i)}" for i in range(len(held_out)))
  shared = {
    os.fsencode(path.removeprefix(root))
    for listed in paths
    for path in (listed, listing.real_path(listed))
    if path.startswith(root)
  }
  return train.take(~np.isin(train.names, list(shared))) if shared else train
