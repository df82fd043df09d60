"""The papers' data sets, read as they unpack. To add one, extend `DATASETS`."""

import dataclasses
import os
from collections.abc import Callable

import numpy as np
from etils import epath

from inpaint_jax import errors
from inpaint_jax.data import labels, listing, sources

Folders = dict[str, epath.Path]  # the subfolders of a root, by lower-case name


@dataclasses.dataclass(frozen=True)
class Dataset:
  """How to recognise, read and explain one data set.

  Attributes:
    title: its name in messages.
    source: where to get it.
    markers: a root with one of these subfolders has this layout.
    read: the root, its subfolders and `data.split` to the photos.
    merges: by class count, a table that merges the layout's own classes.
    mirrors: by class count, a table of what each class becomes in a mirror.
  """

  title: str
  source: str
  markers: tuple[str, ...]
  read: Callable[[epath.Path, Folders, str], sources.Splits]
  merges: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)
  mirrors: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)


def first(folders: Folders, *names: str) -> epath.Path | None:
  return next((folders[name] for name in names if name in folders), None)


def _unlabelled(folder: epath.Path | None) -> sources.Photos | None:
  return sources.from_files(folder) if folder else None


# CelebAMask-HQ's classes 1 to 18, each with its class among MMT's 15.
_FACE_PARTS = {
  "skin": 8, "nose": 7, "eye_g": 11, "l_eye": 3, "r_eye": 3, "l_brow": 2, "r_brow": 2,
  "l_ear": 9, "r_ear": 9, "mouth": 5, "u_lip": 4, "l_lip": 4, "hair": 1, "hat": 12,
  "ear_r": 10, "neck_l": 13, "neck": 6, "cloth": 14,
}  # fmt: skip


def _face_label(parts: epath.Path, photo: str) -> labels.Label | None:
  """The official merge: parts are painted in class order, later over earlier."""
  number, label = int(photo.partition(".")[0]), None
  for index, part in enumerate(_FACE_PARTS, 1):
    path = parts / f"{number // 2000}/{number:05d}_{part}.png"
    if path.exists():
      inside = labels.read(path) > 0
      label = np.zeros(inside.shape, np.uint8) if label is None else label
      label[inside] = index
  return label


def _celeba_numbers(root: epath.Path, numbers: np.ndarray) -> np.ndarray:
  """Each face's number in CelebA, which the official split goes by."""
  mapping = root / "CelebA-HQ-to-CelebA-mapping.txt"
  rows = (line.split() for line in mapping.read_text("utf-8-sig").splitlines())
  try:
    original = {int(row[0]): int(row[1]) for row in rows if row and row[0] != "idx"}
    return np.array([original[number] for number in numbers.tolist()], int)
  except IndexError, KeyError, ValueError:
    raise errors.InputError(
      f"{mapping} is damaged or does not list every face"
    ) from None


def _celeba_hq(root: epath.Path, folders: Folders, split: str) -> sources.Splits:
  parts = folders.get("celebamask-hq-mask-anno")
  find = (lambda photo: _face_label(parts, photo)) if parts else None
  faces = sources.from_files(folders["celeba-hq-img"], find)
  stems = np.array([name.partition(b".")[0] for name in faces.names], "S")
  numbered = np.strings.isdigit(stems)
  faces, numbers = faces.take(numbered), stems[numbered].astype(int)
  if split == "mmt":
    train, test = numbers < 29_000, numbers >= 29_000
    rule = "MMT's: the first 29,000 faces train, the last 1,000 are held out"
  else:
    original = _celeba_numbers(root, numbers)
    train, test = original < 162_771, original >= 182_638
    rule = "CelebA's official train and test splits"
  return sources.Splits(faces.take(train), faces.take(test), rule)


_PLACES_TRAIN = ("data_256", "data_256_standard", "data_large", "data_large_standard")
_PLACES_VAL = ("val_256", "val_large")


def _places2(root: epath.Path, folders: Folders, split: str) -> sources.Splits:
  train, val = first(folders, *_PLACES_TRAIN), first(folders, *_PLACES_VAL)
  rule = "Places' training and validation sets"
  return sources.Splits(_unlabelled(train), _unlabelled(val), rule)


def _imagenet(root: epath.Path, folders: Folders, split: str) -> sources.Splits:
  for level in ("ilsvrc", "data", "cls-loc"):
    if level in folders:
      folders, _ = listing.children(folders[level])
  val = _unlabelled(first(folders, "val", "ilsvrc2012_img_val"))
  return sources.Splits(
    _unlabelled(first(folders, "train", "ilsvrc2012_img_train")),
    val.take(np.sort(val.stable_order()[:1000])) if val else None,
    "ImageNet's training set, and a fixed 1,000 of its validation images",
  )


# Label ids to the 19 train ids. Everything else is void, which MMT trains as a class.
_STREET_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
CITYSCAPES_CLASSES = labels.table(
  {id: n for n, id in enumerate(_STREET_IDS)}, others=19
)
CITYSCAPES_RULE = "MMT's: train and the unlabelled test set train, val is held out"


def _cityscapes(root: epath.Path, folders: Folders, split: str) -> sources.Splits:
  def find(photo: str) -> labels.Label | None:
    stem = photo.rpartition("_leftImg8bit")[0]
    path = folders["gtfine"] / f"{stem}_gtFine_labelIds.png"
    # The test set's label files are placeholders.
    if photo.startswith("test/") or not path.exists():
      return None
    return CITYSCAPES_CLASSES[labels.read(path)]

  frames = sources.from_files(
    folders["leftimg8bit"], find if "gtfine" in folders else None
  )
  train, test, val = (
    np.strings.startswith(frames.names, part) for part in (b"train/", b"test/", b"val/")
  )
  return sources.Splits(frames.take(train | test), frames.take(val), CITYSCAPES_RULE)


_OST_CLASSES = labels.table({255: 8})  # void is the ninth class


def _ost_part(
  images: epath.Path | None, maps: epath.Path | None
) -> sources.Photos | None:
  """Pairs by stem, since either folder may unpack one level deeper."""
  if not images or not maps:
    return _unlabelled(images)
  paths = {
    epath.Path(name).stem: maps / name
    for name in map(os.fsdecode, listing.images(maps))
  }

  def find(photo: str) -> labels.Label | None:
    path = paths.get(epath.Path(photo).stem)
    return _OST_CLASSES[labels.read(path)] if path else None

  return sources.from_files(images, find if paths else None)


def _ost(root: epath.Path, folders: Folders, split: str) -> sources.Splits:
  if "outdoorseg" in folders:
    inner, _ = listing.children(folders["outdoorseg"])
    train = _ost_part(inner.get("images"), inner.get("annotations"))
  else:
    train = _unlabelled(folders.get("outdoorscenetrain_v2"))
  test = _ost_part(
    folders.get("outdoorscenetest300"), folders.get("outdoorscenetest300_anno")
  )
  return sources.Splits(train, test, "OST's training set and its 300 test images")


DATASETS = {
  "celeba_hq": Dataset(
    "CelebAMask-HQ",
    "CelebAMask-HQ.zip from https://github.com/switchablenorms/CelebAMask-HQ",
    ("celeba-hq-img",),
    _celeba_hq,
    merges={15: labels.table(dict(enumerate(_FACE_PARTS.values(), 1)))},
    mirrors={19: labels.table({4: 5, 5: 4, 6: 7, 7: 6, 8: 9, 9: 8})},
  ),
  "places2": Dataset(
    "Places2",
    "train_256_places365standard.tar and val_256.tar from http://places2.csail.mit.edu",
    _PLACES_TRAIN + _PLACES_VAL,
    _places2,
  ),
  "imagenet": Dataset(
    "ImageNet",
    "the ILSVRC 2012 training and validation images from https://image-net.org",
    ("ilsvrc", "cls-loc", "ilsvrc2012_img_train", "ilsvrc2012_img_val"),
    _imagenet,
  ),
  "cityscapes": Dataset(
    "Cityscapes",
    "leftImg8bit_trainvaltest.zip and gtFine_trainvaltest.zip from "
    "https://www.cityscapes-dataset.com",
    ("leftimg8bit",),
    _cityscapes,
    merges={19: labels.table({19: labels.IGNORE})},
  ),
  "ost": Dataset(
    "OST",
    "OutdoorSeg and OutdoorSceneTest300 from https://github.com/xinntao/SFTGAN",
    ("outdoorseg", "outdoorscenetest300", "outdoorscenetrain_v2"),
    _ost,
    merges={8: labels.table({8: labels.IGNORE})},
  ),
}
