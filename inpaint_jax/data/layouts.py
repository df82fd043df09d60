"""Tells from a folder's contents which layout it has, and reads it."""

import dataclasses
import importlib.resources
import os

import numpy as np
from etils import epath

from inpaint_jax import errors
from inpaint_jax.data import datasets, labels, listing, prepared, sources

SPLITS = ("official", "mmt")

_HELD_OUT = ("val", "valid", "validation", "test")
_UNSPLIT = "no split of its own"


def as_path(path: str | os.PathLike[str]) -> epath.Path:
  return epath.Path(os.path.expanduser(path))


def find(name: str, path: str, split: str) -> sources.Splits:
  """The photos that `data.name` and `data.path` stand for."""
  errors.check_choice("data.name", name, ("folder", "skimage", *datasets.DATASETS))
  if name == "skimage" and not path:
    return _skimage()
  if name == "folder" and not path:
    raise errors.InputError("name a folder of photos with --config.data.path=DIR")
  root = as_path(path or f"~/datasets/{name}")
  if name in datasets.DATASETS and not root.exists():
    dataset = datasets.DATASETS[name]
    raise errors.InputError(
      f"{dataset.title} is not at {root}: get {dataset.source} and unpack it there, or "
      "name its folder, or any folder of photos, with --config.data.path=DIR"
    )
  return read(root, split)


def read(root: epath.Path, split: str = "official") -> sources.Splits:
  """The photos under `root`. At least one of the two parts is not empty."""
  errors.check_choice("data.split", split, SPLITS)
  if not root.is_dir():
    problem = "is a file, not a folder" if root.exists() else "does not exist"
    raise errors.InputError(f"the data folder {root} {problem}")
  splits = _recognise(root, split)
  if not splits.train and not splits.held_out:
    raise errors.InputError(f"the data folder {root} holds no photos")
  return splits


def _recognise(root: epath.Path, split: str) -> sources.Splits:
  inner = root
  for _ in range(4):  # archives and TFDS wrap their contents in a few folders
    if prepared.is_tfds(inner):
      return prepared.read(inner)
    folders, has_images = listing.children(inner)
    for name, dataset in datasets.DATASETS.items():
      if datasets.first(folders, *dataset.markers):
        return dataset.read(inner, folders, split)._replace(layout=name)
    if "train" in folders and (held_out := datasets.first(folders, *_HELD_OUT)):
      rule = f"the folders {folders['train'].name}/ and {held_out.name}/"
      return sources.Splits(_photos(folders["train"]), _photos(held_out), rule)
    if _has_images_folder(folders, has_images):
      return sources.Splits(_photos(inner), None, _UNSPLIT)
    if has_images or len(folders) != 1:
      break
    (inner,) = folders.values()
  return sources.Splits(sources.from_files(root), None, _UNSPLIT)


def _has_images_folder(folders: datasets.Folders, has_images: bool) -> bool:
  alone = len(folders) == 1 and not has_images
  return "images" in folders and (alone or "labels" in folders or "masks" in folders)


def _photos(folder: epath.Path) -> sources.Photos:
  """Those in `images/` if labels or masks lie beside it, and otherwise all."""
  folders, has_images = listing.children(folder)
  if not _has_images_folder(folders, has_images):
    return sources.from_files(folder)
  if "labels" not in folders:
    return sources.from_files(folders["images"])
  names = listing.images(folders["images"])
  find_label, found = labels.in_folder(folders["labels"], names)
  photos = sources.from_files(folders["images"], find_label, names)
  lacking = names[~found]
  return dataclasses.replace(photos, labelled=bool(found.any()), lacking=lacking)


def _skimage() -> sources.Splits:
  """Photographs inside scikit-image's wheel."""
  root = epath.Path(str(importlib.resources.files("skimage") / "data"))
  train = [
    "brick.png", "camera.png", "coffee.png", "grass.png", "gravel.png",
    "hubble_deep_field.jpg", "ihc.png", "motorcycle_left.png", "retina.jpg",
    "rocket.jpg",
  ]  # fmt: skip
  return sources.Splits(
    sources.from_files(root, names=np.array(train, "S")),
    sources.from_files(root, names=np.array(["astronaut.png", "chelsea.png"], "S")),
    "the astronaut and the cat are held out",
  )
