"""Reads TFDS data sets in ArrayRecord form: stock ones, and those `prepare` packs."""

import functools
import io
import json
import os
import zipfile
from typing import Any

import numpy as np
from etils import epath

from inpaint_jax import errors
from inpaint_jax.data import datasets, labels, sources

FORMAT_VERSION = 1
MANIFEST = "inpaint_jax.json"  # the layout, the split rule and counts

_PICTURES = ("image", "image_left", "segmentation_label", "segmentation")


def index_file(folder: epath.Path, split: str) -> epath.Path:
  """Every photo's name, and its length in bytes: 0 if it was skipped."""
  return folder / f"index-{split}.npz"


def import_tfds() -> Any:
  """Imports TFDS, which is slow to load, with its search for Google Cloud off."""
  os.environ.setdefault("NO_GCE_CHECK", "true")
  import tensorflow_datasets

  return tensorflow_datasets


def is_tfds(folder: epath.Path) -> bool:
  return (folder / "dataset_info.json").exists() and (folder / "features.json").exists()


@functools.cache
def _records(folder: str, split: str) -> Any:
  """Opened once in each process; pictures stay encoded."""
  tfds = import_tfds()
  builder = tfds.builder_from_directory(folder)
  keys = [key for key in _PICTURES if key in builder.info.features]
  decoders = {key: tfds.decode.SkipDecoding() for key in keys}
  return builder.as_data_source(split, decoders=decoders)


def _json(path: epath.Path) -> dict[str, Any]:
  try:
    return json.loads(path.read_bytes())
  except ValueError as error:
    raise errors.InputError(f"{path} is damaged: {error}") from None


def read(folder: epath.Path) -> sources.Splits:
  info = _json(folder / "dataset_info.json")
  if info.get("fileFormat") != "array_record":
    raise errors.InputError(
      f"{folder} holds {info.get('fileFormat', 'tfrecord')} files, not ArrayRecord: "
      f"rebuild it with `tfds build {info.get('name')} --file_format=array_record "
      "--data_dir=DIR` (needs TensorFlow), or pack the original photos with "
      "`inpaint-jax prepare DATASET_DIR -o DIR`"
    )
  _records.cache_clear()
  if (folder / MANIFEST).exists():
    return _read_packed(folder)
  return _read_stock(folder, info)


def _read_packed(folder: epath.Path) -> sources.Splits:
  manifest = _json(folder / MANIFEST)
  if manifest["format_version"] > FORMAT_VERSION:
    raise errors.InputError(
      f"{folder} has format version {manifest['format_version']}, newer than this "
      f"release's {FORMAT_VERSION}: upgrade inpaint_jax"
    )
  parts = {
    split: _packed_photos(folder, split, part["labelled"])
    for split, part in manifest["splits"].items()
  }
  return sources.Splits(
    parts.get("train"), parts.get("validation"), manifest["rule"], manifest["layout"]
  )


def _packed_photos(folder: epath.Path, split: str, labelled: bool) -> sources.Photos:
  """Skipped photos keep their place, so the order is that of the original folder."""
  path = index_file(folder, split)
  try:
    with np.load(io.BytesIO(path.read_bytes())) as index:
      names, lengths = index["names"], index["lengths"]
  except ValueError, EOFError, zipfile.BadZipFile:
    raise errors.InputError(f"{path} is damaged: prepare the data again") from None
  places = np.cumsum(lengths > 0) - 1
  root = os.fspath(folder / split)

  def fetch(row: int, name: str, with_label: bool) -> tuple[bytes, labels.Label | None]:
    if not lengths[row]:
      raise sources.Unreadable(f"{root}/{name}: it could not be read when packed")
    record = _record(folder, split, int(places[row]))
    wanted = with_label and record["has_segmentation"]
    label = labels.decode(record["segmentation"], name) if wanted else None
    return record["image"], label

  rows = np.arange(len(names), dtype=np.int32)
  return sources.Photos(
    root, names, rows, fetch, labelled, measure=lambda some: lengths[some.rows]
  )


def _record(folder: epath.Path, split: str, row: int) -> dict[str, Any]:
  try:
    return _records(os.fspath(folder), split)[row]
  except (RuntimeError, IndexError, ValueError) as error:
    raise errors.InputError(f"{folder} is damaged or incomplete: {error}") from None


def _read_stock(folder: epath.Path, info: dict[str, Any]) -> sources.Splits:
  counts = {
    split["name"]: sum(map(int, split.get("shardLengths", ())))
    for split in info.get("splits", ())
  }
  streets = info.get("name") == "cityscapes"

  def photos(*splits: str) -> sources.Photos | None:
    """The splits end to end. Only the first has labels."""
    splits = tuple(split for split in splits if split in counts)
    if not splits:
      return None
    joined = "+".join(splits)
    keys = _record(folder, joined, 0).keys()
    if not (image := next((key for key in _PICTURES[:2] if key in keys), None)):
      raise errors.InputError(f"the TFDS data set {folder} has no feature named image")
    labelled = "segmentation_label" in keys

    def fetch(
      row: int, name: str, with_label: bool
    ) -> tuple[bytes, labels.Label | None]:
      record, label = _record(folder, joined, row), None
      if with_label and labelled and row < counts[splits[0]]:
        label = labels.decode(record["segmentation_label"], name)
        label = datasets.CITYSCAPES_CLASSES[label] if streets else label
      return record[image], label

    rows = np.arange(sum(counts[split] for split in splits), dtype=np.int32)
    names = np.strings.add(rows.astype("S10"), b".record")
    return sources.Photos(os.fspath(folder / joined), names, rows, fetch, labelled)

  if streets:
    parts = photos("train", "test"), photos("validation")
    return sources.Splits(*parts, datasets.CITYSCAPES_RULE, "cityscapes")
  held_out = next((s for s in ("validation", "val", "test") if s in counts), "")
  rule = f"the TFDS splits train and {held_out}"
  return sources.Splits(photos("train"), photos(held_out), rule)
