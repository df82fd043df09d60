"""Packs photos into a TFDS data set of ArrayRecord files, without TensorFlow."""

import concurrent.futures
import io
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tqdm
from array_record.python import array_record_module
from etils import epath
from PIL import Image

from inpaint_jax import errors, pictures
from inpaint_jax.data import holdout, labels, prepared, sources

tfds = prepared.import_tfds()

_NAME = "inpaint_photos"
_SHARD_BYTES = 256 * 2**20
_AT_ONCE = 64  # photos in memory

_FEATURES = tfds.features.FeaturesDict(
  {
    "image": tfds.features.Image(),
    "segmentation": tfds.features.Image(shape=(None, None, 1)),
    "has_segmentation": np.bool_,
    "file_name": tfds.features.Text(),
  }
)
_NO_LABEL = np.full((1, 1), labels.IGNORE, np.uint8)


def pack(splits: sources.Splits, out: epath.Path, size: int | None) -> dict[str, Any]:
  """Writes the data set into the empty folder `out`, and returns its manifest.

  Photos with a short side over `size` are shrunk to it; the rest keep their bytes.
  """
  parts = {"train": splits.train, "validation": splits.held_out}
  if splits.train and splits.held_out:
    parts["train"] = holdout.without(splits.train, splits.held_out)
  template = tfds.core.ShardedFileTemplate(
    data_dir=out,
    dataset_name=_NAME,
    filetype_suffix="array_record",
    template="{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}",
  )
  infos, described = [], {}
  for split, photos in parts.items():
    if not photos:
      continue
    holdout.first_readable(photos, np.arange(len(photos)))
    lengths = np.zeros(len(photos), np.int64)
    shards = template.replace(split=split)
    counts, num_bytes = _write(_serialized(photos, split, size, lengths), shards)
    infos.append(tfds.core.SplitInfo(split, counts, num_bytes, shards))
    with prepared.index_file(out, split).open("wb") as file:
      np.savez_compressed(file, names=photos.names, lengths=lengths)
    described[split] = {
      "count": sum(counts),
      "labelled": photos.labelled,
      "skipped": len(photos) - sum(counts),
    }
  manifest = {
    "format_version": prepared.FORMAT_VERSION,
    "layout": splits.layout,
    "rule": splits.rule,
    "size": size,
    "splits": described,
  }
  (out / prepared.MANIFEST).write_text(json.dumps(manifest, indent=1))
  identity = tfds.core.DatasetIdentity(_NAME, tfds.core.Version("1.0.0"), out, __name__)
  info = tfds.core.DatasetInfo(builder=identity, features=_FEATURES)
  info.set_file_format("array_record")
  info.set_splits(tfds.core.SplitDict(infos))
  info.write_to_directory(out)
  return manifest


def _write(records: Iterator[bytes], shards: Any) -> tuple[list[int], int]:
  """Streams records, in order, into shards. Returns their lengths and total bytes."""
  lengths: list[int] = []
  total, record = 0, next(records, None)
  while record is not None:
    path = shards.sharded_filepath(shard_index=len(lengths), num_shards=None)
    # One record a group allows random access; pictures are already compressed.
    writer = array_record_module.ArrayRecordWriter(
      os.fspath(path), "group_size:1,uncompressed"
    )
    lengths.append(0)
    try:
      while record is not None and total < len(lengths) * _SHARD_BYTES:
        writer.write(record)
        lengths[-1] += 1
        total, record = total + len(record), next(records, None)
      writer.close()
    except RuntimeError as error:
      raise OSError(f"cannot write {path}: {error}") from None
  return lengths, total


def _serialized(
  photos: sources.Photos, split: str, size: int | None, lengths: np.ndarray
) -> Iterator[bytes]:
  """The readable photos' records. Notes each picture's length in `lengths`."""

  def serialize(index: int) -> bytes | sources.Unreadable:
    try:
      record = photos.read(index, with_label=True)
    except sources.Unreadable as error:
      return error
    image, label = _shrunk(record, size)
    lengths[index] = len(image)
    return _FEATURES.serialize_example(
      {
        "image": image,
        "segmentation": pictures.png_bytes(_NO_LABEL if label is None else label),
        "has_segmentation": label is not None,
        "file_name": photos.names[index].decode(errors="replace"),
      }
    )

  with (
    concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool,
    tqdm.tqdm(desc=split, total=len(photos), unit="photo", disable=None) as bar,
  ):
    for start in range(0, len(photos), _AT_ONCE):
      indices = range(start, min(start + _AT_ONCE, len(photos)))
      for result in pool.map(serialize, indices):
        if isinstance(result, bytes):
          yield result
        else:
          errors.report(f"skipped {result}", "warning")
        bar.update()


def _shrunk(
  record: sources.Record, size: int | None
) -> tuple[bytes, labels.Label | None]:
  height, width = record.pixels.shape[:2]
  if size is None or min(height, width) <= size:
    return record.encoded, record.label
  shape = tuple(round(side * size / min(height, width)) for side in (width, height))
  photo = Image.fromarray(record.pixels).resize(shape, Image.Resampling.LANCZOS)
  photo.save(buffer := io.BytesIO(), "JPEG", quality=95, subsampling=0)
  if record.label is None:
    return buffer.getvalue(), None
  label = Image.fromarray(record.label).resize(shape, Image.Resampling.NEAREST)
  return buffer.getvalue(), np.asarray(label)
