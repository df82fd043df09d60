"""What every layout is read into: lists of photos that can be fetched one by one."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from etils import epath

from inpaint_jax import errors
from inpaint_jax.data import labels, listing
from inpaint_jax.photos import files


class Unreadable(errors.InputError):
  """A photo that cannot be opened or decoded. It is skipped, counted and named."""


class Record(NamedTuple):
  where: str
  encoded: bytes
  pixels: np.ndarray
  label: labels.Label | None


# (row, name, whether the label is wanted) to the encoded photo and its label.
Fetch = Callable[[int, str, bool], tuple[bytes, labels.Label | None]]


@dataclasses.dataclass(frozen=True)
class Photos:
  """Named photos under `root`.

  Attributes:
    rows: their places in the list that `fetch` and `measure` know.
    lacking: photos that should have a label, as their neighbours do, and have none.
    measure: gives the files' lengths, where that is cheap.
  """

  root: str
  names: listing.Names
  rows: np.ndarray
  fetch: Fetch
  labelled: bool = False
  lacking: listing.Names | None = None
  measure: Callable[[Photos], np.ndarray] | None = None

  def __len__(self) -> int:
    return len(self.names)

  def take(self, chosen: np.ndarray) -> Photos:
    return dataclasses.replace(self, names=self.names[chosen], rows=self.rows[chosen])

  def name(self, index: int) -> str:
    return os.fsdecode(self.names[index])

  def where(self, index: int) -> str:
    return f"{self.root}/{self.name(index)}"

  def spread(self, count: int) -> np.ndarray:
    """Up to `count` indices, from the first to the last."""
    return np.unique(np.linspace(0, len(self) - 1, count, dtype=int))

  def encoded(self, index: int) -> bytes:
    return self.fetch(int(self.rows[index]), self.name(index), False)[0]

  def read(self, index: int, with_label: bool = False) -> Record:
    name, where = self.name(index), self.where(index)
    try:
      encoded, label = self.fetch(int(self.rows[index]), name, with_label)
    except labels.Damaged as error:
      raise Unreadable(f"{where}: {error}") from None
    try:
      photo = files.read(encoded, where, pixels_only=True)
    except errors.InputError as error:
      raise Unreadable(str(error)) from None
    return Record(where, encoded, files.to_rgb(photo), label)

  def stable_order(self) -> np.ndarray:
    """A shuffle that depends on the names alone."""
    return np.argsort(listing.hashes(self.names), kind="stable")


class Splits(NamedTuple):
  """A folder's photos. Either part may be missing."""

  train: Photos | None
  held_out: Photos | None
  rule: str  # how they were told apart, for reports
  layout: str = "folder"  # or the data set whose own layout this is


def from_files(
  root: epath.Path,
  find_label: labels.Finder | None = None,
  names: listing.Names | None = None,
) -> Photos:
  """The given image files under `root`, or all of them."""
  names = listing.images(root) if names is None else names

  def fetch(_: int, name: str, with_label: bool) -> tuple[bytes, labels.Label | None]:
    try:
      encoded = (root / name).read_bytes()
    except (FileNotFoundError, PermissionError) as error:
      raise Unreadable(f"{root / name}: {error.strerror}") from None
    return encoded, find_label(name) if with_label and find_label else None

  rows = np.arange(len(names), dtype=np.int32)
  base, labelled = os.fspath(root), find_label is not None
  measure = None if "://" in base else _file_lengths
  return Photos(base, names, rows, fetch, labelled, measure=measure)


def _file_lengths(photos: Photos) -> np.ndarray:
  lengths = np.zeros(len(photos), np.int64)
  for index in range(len(photos)):
    with contextlib.suppress(OSError):  # reading it will say what is wrong
      lengths[index] = os.path.getsize(photos.where(index))
  return lengths
