"""Matches the files of folders: by stem, or by LaMa's `photo_mask001` naming."""

import collections
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from inpaint_jax.errors import InputError
from inpaint_jax.photos import files

Index = dict[str, list[Path]]


class Pair(NamedTuple):
  """A photo and its mask. `name` is the output's relative path, without a suffix."""

  image: Path
  mask: Path | None
  name: str


def index(folder: Path, skip: Iterable[Path] = ()) -> Index:
  """The pictures at any depth, sorted, by relative path without suffix.

  Hidden files, hidden folders and the paths in `skip` are left out.
  """
  if not folder.is_dir():
    raise InputError(f"{folder}: no such folder")
  skipped = {os.path.realpath(path) for path in skip}
  found = collections.defaultdict(list)
  for parent, folders, names in os.walk(folder):
    real = os.path.realpath(parent)
    for entries in (folders, names):
      entries[:] = [
        entry
        for entry in sorted(entries)
        if not entry.startswith(".") and os.path.join(real, entry) not in skipped
      ]
    for name in names:
      path = Path(parent, name)
      if path.suffix.lower() in files.SUFFIXES:
        found[path.relative_to(folder).with_suffix("").as_posix()].append(path)
  return dict(sorted(found.items()))


def photo_name(name: str) -> str:
  """`photo` for `photo_mask001` or `photo_mask`; any other name as it is."""
  return re.sub(r"(?i)_mask\d*$", "", name)


def by_photo(photos: Index, others: Index) -> dict[str, Index]:
  """Groups masks, or filled pictures, under the name of the photo each belongs to."""
  groups: dict[str, Index] = collections.defaultdict(dict)
  for name, paths in others.items():
    owner = name if name in photos else photo_name(name)
    if owner in photos:
      groups[owner][name] = paths
  return dict(groups)


def pair(
  images: Path, masks: Path | None = None, skip: Iterable[Path] = ()
) -> tuple[list[Pair], list[str]]:
  """Gives each photo its masks.

  Args:
    images: a photo or a folder of them.
    masks: a folder of masks, or one mask for all. With None, a folder's masks lie
      among its photos under LaMa's names, and a photo without one is its own mask.
    skip: paths to leave out, such as an output folder inside `images`.

  Returns:
    The pairs, and a message for each photo that could not be paired. A pair takes its
    photo's name, or its mask's if the photo has several.
  """
  if masks is not None and not masks.exists():
    raise InputError(f"{masks}: no such file or folder")
  skip = [*skip, *([masks] if masks else [])]
  photos = index(images, skip) if images.is_dir() else {images.stem: [images]}
  mixed = images.is_dir() and (masks is None or masks.samefile(images))
  mask_folder = masks is not None and masks.is_dir()
  if mixed:
    named = [name for name in photos if name != photo_name(name) in photos]
    others = {name: photos.pop(name) for name in named}
  else:
    others = index(masks, [images, *skip]) if masks and mask_folder else {}
  groups = by_photo(photos, others)

  pairs, faults = [], []
  for name, paths in photos.items():
    own = groups.get(name, {})
    clash = next((same for same in (paths, *own.values()) if len(same) > 1), None)
    if clash:
      faults.append(f"{' and '.join(map(str, clash))} share a name; rename one")
    elif own:
      pairs += [
        Pair(paths[0], mask, name if len(own) == 1 else mask_name)
        for mask_name, (mask,) in own.items()
      ]
    elif mask_folder:
      faults.append(f"{paths[0]}: no mask named {name} or {name}_mask001 in {masks}")
    else:
      pairs.append(Pair(paths[0], masks, name))
  return pairs, faults
