"""The open photos and their fills, in memory only, under ids that cannot be guessed."""

import dataclasses
import secrets

import numpy as np
from jaxtyping import Bool, Shaped, UInt8

from inpaint_jax.errors import InputError
from inpaint_jax.photos.files import Photo

MAX_BYTES = 2 * 2**30


@dataclasses.dataclass(frozen=True)
class Edit:
  """One fill, as the pixels it changed, so that a long history stays small."""

  hole: UInt8[np.ndarray, "h bytes"]
  values: Shaped[np.ndarray, "n c"]


@dataclasses.dataclass(frozen=True)
class Version:
  """An upload, the fills made on it in order, and encoded pictures to show."""

  original: Photo
  edits: tuple[Edit, ...] = ()
  pictures: dict[str, bytes] = dataclasses.field(default_factory=dict)

  def photo(self) -> Photo:
    pixels = self.original.pixels.copy()
    for edit in self.edits:
      hole = np.unpackbits(edit.hole, axis=1, count=pixels.shape[1]).view(bool)
      pixels[hole] = edit.values
    return Photo(pixels, self.original.metadata)

  def then(self, filled: Photo, hole: Bool[np.ndarray, "h w"]) -> Version:
    edit = Edit(np.packbits(hole, axis=1), filled.pixels[hole])
    return Version(self.original, (*self.edits, edit))


class Versions:
  """Past `MAX_BYTES`, forgets the versions that have gone unused for longest."""

  def __init__(self) -> None:
    self._versions: dict[str, Version] = {}

  def add(self, version: Version) -> str:
    key = secrets.token_urlsafe(16)
    self._versions[key] = version
    while len(self._versions) > 1 and self._bytes() > MAX_BYTES:
      del self._versions[next(iter(self._versions))]
    return key

  def get(self, key: str) -> Version:
    if key not in self._versions:
      raise InputError("this picture is no longer in memory; open the photo again")
    self._versions[key] = self._versions.pop(key)
    return self._versions[key]

  def _bytes(self) -> int:
    sizes = {}  # Versions share their original and their earlier edits.
    for version in self._versions.values():
      sizes[id(version.original)] = version.original.pixels.nbytes
      sizes[id(version)] = sum(map(len, version.pictures.values()))
      sizes |= {id(e): e.hole.nbytes + e.values.nbytes for e in version.edits}
    return sum(sizes.values())
