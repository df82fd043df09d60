"""Writes a segmenter's labels as `labels/` beside `images/`, keeping any split."""

import collections
import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tqdm

from inpaint_jax import atomic, errors, pictures
from inpaint_jax.data import holdout, layouts, segmenter, sources

_RECORD = "segmenter.json"  # in each labels/: who made them, and the classes' names


class Job(NamedTuple):
  out: Path
  homes: dict[Path, sources.Photos | None]  # each gets images/ and labels/
  segmenter_name: str


def plan(folder: Path, out: Path, segmenter_name: str) -> Job:
  """Decides where everything goes, and refuses to mix with files already there."""
  atomic.require_local(folder)
  atomic.require_local(out)
  if out.name == "labels" and (out.parent / "images").resolve() == folder.resolve():
    out = out.parent
  splits = layouts.read(layouts.as_path(folder))
  homes = {out: splits.train}
  if splits.held_out:
    homes = {out / "train": splits.train, out / "val": splits.held_out}
  for home, photos in homes.items():
    if photos:
      _check_home(home, photos, segmenter_name)
  return Job(out, homes, segmenter_name)


def _check_home(home: Path, photos: sources.Photos, segmenter_name: str) -> None:
  root = Path(photos.root).resolve()
  if not root.is_dir():
    raise errors.InputError("label reads image files: label first, then prepare")
  if home.resolve().is_relative_to(root):
    raise errors.InputError(
      f"{home} is inside the photo folder, where labels would be taken for photos"
    )
  holdout.first_readable(photos, np.arange(len(photos)))
  record = home / "labels" / _RECORD
  with contextlib.suppress(OSError, ValueError, KeyError):
    if json.loads(record.read_bytes())["segmenter"] == segmenter_name:
      return
  for folder in (home / "labels", home / "images"):
    if folder.resolve() != root and folder.exists() and any(folder.iterdir()):
      raise errors.InputError(
        f"{folder} holds files that {segmenter_name} did not make; choose another -o"
      )


def run(job: Job, model: segmenter.Segmenter) -> dict[str, int]:
  """Labels the photos that have no label yet. Returns how many had each outcome."""
  counts = {"model-labelled": 0, "already done": 0, "skipped": 0}
  record = {"segmenter": job.segmenter_name, "classes": model.classes}
  for home, photos in job.homes.items():
    home.mkdir(parents=True, exist_ok=True)
    if not photos:
      continue
    atomic.write(home / "labels" / _RECORD, json.dumps(record).encode())
    stems = collections.Counter(name.rpartition(b".")[0] for name in photos.names)
    for index in tqdm.trange(len(photos), desc=home.name, unit="photo", disable=None):
      # a.jpg and a.png cannot share the label a.png.
      stem = photos.names[index].rpartition(b".")[0]
      target = os.fsdecode(stem if stems[stem] == 1 else photos.names[index]) + ".png"
      counts[_label_one(photos, index, home, target, model)] += 1
  return counts


def _label_one(
  photos: sources.Photos,
  index: int,
  home: Path,
  target: str,
  model: segmenter.Segmenter,
) -> str:
  name, path = photos.name(index), home / "labels" / target
  outcome = "already done" if path.exists() else "model-labelled"
  if not path.exists():
    try:
      pixels = photos.read(index).pixels
    except sources.Unreadable as error:
      errors.report(f"skipped {error}", "warning")
      return "skipped"
    atomic.write(path, pictures.png_bytes(model.label(pixels)))
  link, photo = home / "images" / name, Path(photos.root, name).resolve()
  if not os.path.lexists(link):
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(photo)
  elif link.resolve() != photo:
    raise errors.InputError(f"{link} is another photo than {photo}; choose another -o")
  return outcome
