"""`inpaint-jax prepare`, and reading TFDS directories."""

import json
import sys

import numpy as np
import pytest
from array_record.python import array_record_module

from inpaint_jax import cli, pictures
from inpaint_jax.data import packing
from inpaint_jax.errors import InputError

tfds = packing.tfds


def prepare(*arguments):
  return cli.main(["prepare", *map(str, arguments)])


@pytest.fixture
def make_folder(tmp_path, photo, save):
  def make(*splits):
    rng = np.random.default_rng(0)
    for split in splits:
      home = tmp_path / "photos" / split
      for index in range(20):
        name = f"{'ab'[index < 5]}/{index}.png"
        photo(home / "images" / name, (20, 40))
        if index != 7:
          save(home / "labels" / name, rng.integers(0, 5, (10, 20), np.uint8))
      (home / "images/a/broken.jpg").write_text("not a photo")
    return tmp_path / "photos"

  return make


@pytest.mark.parametrize("splits", [[""], ["train", "val"]])
def test_prepared_data_gives_the_folders_examples(
  splits, make_folder, tmp_path, load, train, held_out, monkeypatch, capsys
):
  monkeypatch.setattr(packing, "_SHARD_BYTES", 4000)
  folder = make_folder(*splits)
  assert prepare(folder, "-o", tmp_path / "packed") == 0
  out, err = capsys.readouterr()
  assert "train: 20 photos with labels, 1 skipped" in out and "a/broken.jpg" in err
  assert len(list((tmp_path / "packed").glob("*-train.array_record*"))) > 10
  moved = (tmp_path / "packed").rename(tmp_path / "moved")
  for fields in ({}, {"balance": 1.0, "color": 0.3, "holdout": 0.3}):
    original, packed = (load(path, classes=5, **fields) for path in (folder, moved))
    np.testing.assert_equal(train(packed, steps=6), train(original, steps=6))
    np.testing.assert_equal(held_out(packed), held_out(original))
  assert "tensorflow" not in sys.modules


def test_worker_processes_read_prepared_data(make_folder, tmp_path, load, train):
  prepare(make_folder(""), "-o", packed := tmp_path / "packed")
  threads, process = (load(packed, classes=5, workers=count) for count in (0, 1))
  np.testing.assert_equal(train(process), train(threads))


def test_tfds_opens_it_and_size_shrinks_it(make_folder, tmp_path):
  (packed := tmp_path / "packed").mkdir()
  prepare(make_folder(""), "-o", packed, "--size", 8)
  source = tfds.builder_from_directory(packed).as_data_source("train")
  assert (len(source), source[0]["file_name"]) == (20, b"a/10.png")
  assert source[0]["image"].shape == (8, 16, 3)
  assert source[0]["segmentation"].shape == (8, 16, 1)


def test_a_data_set_keeps_its_meaning(tmp_path, photo, save, load, held_out):
  for split in ("train", "val"):
    photo(tmp_path / f"in/leftImg8bit/{split}/c/c_leftImg8bit.png", (16, 16))
    save(
      tmp_path / f"in/gtFine/{split}/c/c_gtFine_labelIds.png", np.uint8([[26, 0]] * 2)
    )
  prepare(tmp_path / "in", "-o", tmp_path / "out")
  assert held_out(load(tmp_path / "out", classes=19))["label"][0, 0, ::8].tolist() == [
    13,
    255,
  ]


def test_a_failure_leaves_nothing_and_overwrites_nothing(
  make_folder, tmp_path, save, capsys
):
  folder = make_folder("")
  save(folder / "labels/b/4.png", np.full((10, 20, 3), (1, 2, 3), np.uint8))
  before = sorted(tmp_path.rglob("*"))
  for output, message in [
    (tmp_path / "out", "holds colours"),
    (folder, "not an empty folder"),
    ("gs://bucket/out", "local folder"),
  ]:
    with pytest.raises(SystemExit):
      prepare(folder, "-o", output)
    assert message in capsys.readouterr().err
  assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
  "pattern", ["*.array_record*", "index-*", "dataset_info.json", "features.json"]
)
def test_a_cut_file_is_called_damaged(make_folder, tmp_path, load, pattern):
  prepare(make_folder(""), "-o", packed := tmp_path / "packed")
  (path,) = packed.glob(pattern)
  path.write_bytes(path.read_bytes()[:100])
  with pytest.raises(InputError, match="damaged"):
    load(packed)


def test_a_newer_format_is_refused(make_folder, tmp_path, load):
  prepare(make_folder(""), "-o", packed := tmp_path / "packed")
  (packed / "inpaint_jax.json").write_text(json.dumps({"format_version": 2}))
  with pytest.raises(InputError, match="format version 2"):
    load(packed)


def write_stock(folder, name, features, splits, file_format="array_record"):
  """A directory as `tfds build` leaves it."""
  folder.mkdir(parents=True)
  features, infos = tfds.features.FeaturesDict(features), []
  for split, examples in splits.items():
    path = folder / f"{name}-{split}.{file_format}-00000-of-00001"
    writer = array_record_module.ArrayRecordWriter(str(path), "group_size:1")
    for example in examples:
      writer.write(features.serialize_example(example))
    writer.close()
    infos.append(tfds.core.SplitInfo(split, [len(examples)], 0))
  identity = tfds.core.DatasetIdentity(name, tfds.core.Version("1.0.0"), folder, "test")
  info = tfds.core.DatasetInfo(builder=identity, features=features)
  info.set_file_format(file_format)
  info.set_splits(tfds.core.SplitDict(infos))
  info.write_to_directory(folder)


@pytest.fixture
def encoded(tmp_path, photo):
  def encoded():
    photo(path := tmp_path / "photo.png", (16, 16))
    return path.read_bytes()

  return encoded


def test_a_stock_set_without_a_split_gets_one(
  tmp_path, encoded, load, train, held_out, numbers
):
  splits = {"train": [{"image": encoded()} for _ in range(5)]}
  folder = tmp_path / "celeb_a_hq"
  write_stock(
    folder / "256/2.0.0", "celeb_a_hq", {"image": tfds.features.Image()}, splits
  )
  seen, scored = numbers(train(load(folder))), numbers(held_out(load(folder)))
  assert scored and sorted([*seen, *scored]) == [1, 2, 3, 4, 5]


def test_stock_cityscapes_reads_like_the_unpacked(
  tmp_path, encoded, load, train, held_out
):
  features = {
    "image_left": tfds.features.Image(),
    "segmentation_label": tfds.features.Image(shape=(None, None, 1)),
  }
  cars = pictures.png_bytes(np.full((16, 16), 26, np.uint8))
  splits = {
    split: [{"image_left": encoded(), "segmentation_label": cars}]
    for split in ("train", "test", "validation")
  }
  write_stock(tmp_path / "set", "cityscapes", features, splits)
  data = load(tmp_path / "set", classes=20)
  for batch, expected in (
    (train(data), {(1, 13), (2, 255)}),
    (held_out(data), {(3, 13)}),
  ):
    pairs = zip(batch["image"][:, 0, 0, 0], batch["label"][:, 0, 0], strict=True)
    assert set(pairs) == expected


def test_tfrecord_files_get_advice(tmp_path, encoded, load):
  features, splits = {"image": tfds.features.Image()}, {"train": [{"image": encoded()}]}
  write_stock(tmp_path / "set", "imagenet2012", features, splits, "tfrecord")
  with pytest.raises(
    InputError, match="tfds build imagenet2012 --file_format=array_rec"
  ):
    load(tmp_path / "set")
