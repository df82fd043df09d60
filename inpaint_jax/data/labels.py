"""Label maps: one class index for each pixel."""

import io
import os
from collections.abc import Callable

import numpy as np
from etils import epath
from jaxtyping import UInt8
from PIL import Image

from inpaint_jax import errors
from inpaint_jax.data import listing

IGNORE = 255

Label = UInt8[np.ndarray, "h w"]
Finder = Callable[[str], Label | None]  # a photo's name to its label, if it has one


class Damaged(errors.InputError):
  """One broken file, as opposed to labels of the wrong kind."""


def decode(data: bytes, name: object) -> Label:
  """The stored numbers. Photo decoders would turn a palette's indices into colours."""
  try:
    image = Image.open(io.BytesIO(data))
    label = np.asarray(image)
  except OSError, SyntaxError, Image.DecompressionBombError:
    raise Damaged(f"the label {name} is damaged or not an image") from None
  if image.format == "JPEG":
    raise errors.InputError(
      f"the label {name} is a JPEG, which alters indices: use PNG"
    )
  if label.ndim == 3:
    if label.shape[2] > 2 and (label[..., 1:3] != label[..., :1]).any():
      raise errors.InputError(
        f"the label {name} holds colours: save class indices as a grey or palette PNG"
      )
    label = label[..., 0]
  if label.dtype != np.uint8 and not 0 <= label.min() <= label.max() <= IGNORE:
    raise errors.InputError(f"the label {name} has indices outside 0 to {IGNORE}")
  return label.astype(np.uint8, copy=False)


def read(path: epath.Path) -> Label:
  return decode(path.read_bytes(), path)


def table(changes: dict[int, int], others: int | None = None) -> np.ndarray:
  """A look-up table of indices. Those not listed stay, or become `others`."""
  lookup = np.arange(256) if others is None else np.full(256, others)
  lookup[list(changes)] = list(changes.values())
  return lookup.astype(np.uint8)


def in_folder(folder: epath.Path, photos: listing.Names) -> tuple[Finder, np.ndarray]:
  """Finds the label of `a/b.jpg` as `a/b.jpg.png` or `a/b.png`.

  Returns the finder, and which of `photos` have a label.
  """
  names = listing.images(folder)
  names = names[np.argsort(listing.stems(names), kind="stable")]
  stems = listing.stems(names)

  def find(photo: str) -> Label | None:
    name = os.fsencode(photo)
    for stem in (name, name.rpartition(b".")[0]):
      place = np.searchsorted(stems, np.array(stem, stems.dtype))
      if place < len(stems) and stems[place] == stem:
        return read(folder / os.fsdecode(names[place]))
    return None

  return find, np.isin(photos, stems) | np.isin(listing.stems(photos), stems)
