"""What every layout is read into: lists of photos that can be fetched one by one."""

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
  """Named photos under `root`. `rows` are their places in the original list."""

  root: str
  names: listing.Names
  rows: np.ndarray
  fetch: Fetch
  labelled: bool = False

  def __len__(self) -> int:
    return len(self.names)

  def take(self, chosen: np.ndarray) -> "Photos":
    return dataclasses.replace(self, names=self.names[chosen], rows=self.rows[chosen])

  def name(self, index: int) -> str:
    return os.fsdecode(self.names[index])

  def read(self, index: int, with_label: bool = False) -> Record:
    name = self.name(index)
    where = f"{self.root}/{name}"
    encoded, label = self.fetch(int(self.rows[index]), name, with_label)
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
  return Photos(os.fspath(root), names, rows, fetch, find_label is not None)
