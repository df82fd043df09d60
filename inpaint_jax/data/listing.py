"""Finds the image files under a local or remote folder, quickly and compactly."""

import os
import zlib
from collections.abc import Iterator

import numpy as np
from etils import epath

from inpaint_jax.photos import files

# Relative paths as fixed-width bytes: a million take some 50 MB and pickle at once.
Names = np.ndarray

_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found")


def _reraise(error: OSError) -> None:
  raise error


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
  """Each visible entry's name, and whether it is a folder."""
  if "://" in folder:
    _, folders, others = next(epath.Path(folder).walk(on_error=_reraise))
    yield from ((name.rstrip("/"), True) for name in folders)
    yield from ((name, False) for name in others)
  else:
    # Unlike epath, scandir tells files from folders without a system call for each.
    with os.scandir(folder) as entries:
      yield from ((entry.name, entry.is_dir()) for entry in entries)


def _is_image(name: str) -> bool:
  return name[name.rfind(".") :].lower() in files.SUFFIXES


def children(folder: epath.Path) -> tuple[dict[str, epath.Path], bool]:
  """A folder's subfolders by lower-case name, and whether it holds images itself."""
  folders, has_images = {}, False
  for name, is_folder in _entries(os.fspath(folder)):
    if name.startswith(_CLUTTER):
      continue
    if is_folder:
      folders[name.lower()] = folder / name
    else:
      has_images = has_images or _is_image(name)
  return folders, has_images


def images(root: epath.Path) -> Names:
  """Every image under `root`, sorted. Links are followed, each folder once."""
  chunks, batch, seen, pending = [], [], set(), [""]
  base = os.fspath(root)
  while pending:
    prefix = pending.pop()
    folder = f"{base}/{prefix}"
    if (real := real_path(folder)) in seen:
      continue
    seen.add(real)
    folders = []
    for name, is_folder in _entries(folder):
      if name.startswith(_CLUTTER):
        continue
      if is_folder:
        folders.append(f"{prefix}{name}/")
      elif _is_image(name):
        batch.append(os.fsencode(prefix + name))
        if len(batch) == 50_000:
          chunks.append(np.array(batch))
          batch = []
    pending += sorted(folders, reverse=True)
  names = np.concatenate([*chunks, np.array(batch, "S")])
  names.sort()
  return names


def real_path(path: str) -> str:
  return path if "://" in path else os.path.realpath(path)


def stems(names: Names) -> Names:
  """Without their suffixes."""
  return np.strings.rpartition(names, b".")[0] if len(names) else names


def hashes(names: Names) -> np.ndarray:
  """A number in [0, 1) for each name, from its stem alone.

  Moving a photo, converting it or adding others does not change its number.
  """
  bare = (name.rpartition(b"/")[2].rpartition(b".")[0] for name in names)
  crc = np.fromiter(map(zlib.crc32, bare), np.uint32, len(names))
  # A CRC is linear in its input; this odd factor scatters numbered series.
  return crc * np.uint32(2654435761) / 2**32
