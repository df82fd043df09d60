"""Folders as people really have them, and what is held out of them."""

import io
import os
import shutil
import tracemalloc

import fsspec
import numpy as np
import pytest
from etils import epath
from PIL import Image

from inpaint_jax.data import listing
from inpaint_jax.errors import InputError


def test_every_kind_of_file_gives_the_same_example(tmp_path, save, photo, load, train):
  grey = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
  rgb, exif = np.dstack([grey] * 3), Image.Exif()
  exif[0x0112] = 6
  root = tmp_path / "my [photos]"
  save(root / "grey.PNG", grey)
  save(root / "a/b/c/deep.png", grey.astype(np.uint16) * 257)
  save(root / "a/alpha é.png", np.dstack([rgb, np.full_like(grey, 255)]))
  save(root / "turned.png", np.rot90(rgb), exif=exif)
  save(root / "train/palette.Tiff", Image.fromarray(grey).convert("P"))
  save(root / "x.y.webp", rgb, lossless=True)
  save(root / os.fsdecode(b"caf\xe9.bmp"), rgb)
  photo(root / ".thumbnails/small.png")
  for stray in ("notes.txt", "._grey.PNG", "Thumbs.db", "png"):
    (root / stray).write_text("stray")
  (root / "a/loop").symlink_to(root)
  photo(tmp_path / "val/0.png")
  data = load(root, eval_path=str(tmp_path / "val"), flip=False)
  assert (train(data)["image"] == rgb).all()
  assert (data.describe()["train_count"], data.describe()["skipped"]) == (7, [])


def test_unreadable_photos_are_skipped_counted_and_named(
  tmp_path, photo, load, train, held_out, numbers, capsys
):
  good = {photo(tmp_path / f"train/{index}.png") for index in range(4)}
  scored = photo(tmp_path / "val/good.png")
  Image.effect_noise((64, 64), 50).save(jpeg := io.BytesIO(), "JPEG")
  (tmp_path / "train/cut.jpg").write_bytes(jpeg.getvalue()[:1000])
  (tmp_path / "train/gone.jpg").symlink_to("nowhere")
  (tmp_path / "val/empty.png").touch()
  data = load(tmp_path)
  assert numbers(train(data)) == good
  assert numbers(held_out(data)) == {scored}
  assert len(data.describe()["skipped"]) == 3
  err = capsys.readouterr().err
  assert [err.count(name) for name in ("cut.jpg", "gone.jpg", "empty.png")] == [1, 1, 1]


def test_useless_folders_are_refused(tmp_path, photo, load):
  with pytest.raises(InputError, match=r"--config\.data\.path"):
    load("")
  with pytest.raises(InputError, match="does not exist"):
    load(tmp_path / "missing")
  (tmp_path / "notes.txt").touch()
  with pytest.raises(InputError, match="is a file"):
    load(tmp_path / "notes.txt")
  with pytest.raises(InputError, match="holds no photos"):
    load(tmp_path)
  (tmp_path / "broken.jpg").touch()
  with pytest.raises(InputError, match=r"no readable photo.*broken\.jpg"):
    load(tmp_path)
  photo(tmp_path / "only.png")
  with pytest.raises(InputError, match="readable photo"):
    load(tmp_path)


@pytest.mark.parametrize("broken", [0, 30])
def test_two_photos_are_enough(tmp_path, photo, load, train, held_out, numbers, broken):
  both = {photo(tmp_path / name) for name in ("a.png", "b.png")}
  for index in range(broken):
    (tmp_path / f"{index}.jpg").touch()
  data = load(tmp_path)
  seen, scored = numbers(train(data, steps=1)), numbers(held_out(data))
  assert len(seen) == len(scored) == 1 and seen | scored == both


def test_the_held_out_share_survives_changes(tmp_path, photo, load, held_out, numbers):
  for index in range(120):
    photo(tmp_path / f"IMG_{index:04d}.png")
  before = numbers(held_out(load(tmp_path, holdout=0.2)))
  assert 16 <= len(before) <= 32
  for index in range(60):
    photo(tmp_path / f"new/DSC{index}.png")
    (tmp_path / f"IMG_{index:04d}.png").rename(tmp_path / f"new/IMG_{index:04d}.png")
  after = numbers(held_out(load(tmp_path, holdout=0.2)))
  assert {number for number in after if number <= 120} == before


def test_held_out_photos_never_train(tmp_path, photo, load, train, numbers):
  own = {photo(tmp_path / f"{index}.png") for index in range(3)}
  for index in range(3):
    photo(tmp_path / f"kept/{index}.png")
  shutil.copy(tmp_path / "kept/0.png", tmp_path / "0 (copy).png")
  (tmp_path / "link.png").symlink_to("kept/1.png")
  data = load(tmp_path, eval_path=str(tmp_path / "kept"))
  assert numbers(train(data)) == own
  assert ["copy of a held-out" in line for line in data.describe()["skipped"]] == [1, 1]
  with pytest.raises(InputError, match="held out"):
    train(load(tmp_path, eval_path=str(tmp_path)))


def test_a_report_says_when_training_has_only_copies(tmp_path, photo, load, capsys):
  photo(tmp_path / "val/a.png")
  shutil.copytree(tmp_path / "val", tmp_path / "train")
  assert "scores mean nothing" in load(tmp_path).describe()["split"]
  assert "scores mean nothing" in capsys.readouterr().err


def test_masks_beside_images_are_not_photos(tmp_path, photo, load):
  for folder in ("images", "masks"):
    for index in range(3):
      photo(tmp_path / f"wrapper/{folder}/{index}.png")
  described = load(tmp_path).describe()
  assert described["train_count"] + described["eval_count"] == 3


def test_a_bucket_reads_like_a_folder(tmp_path, photo, load, train, monkeypatch):
  """An in-memory file system stands in for Cloud Storage."""

  class Bucket(fsspec.get_filesystem_class("memory")):
    store, pseudo_dirs = {}, [""]

    @classmethod
    def _strip_protocol(cls, path):
      return super()._strip_protocol(path.removeprefix("gs://"))

  bucket = Bucket()
  monkeypatch.setenv("EPATH_USE_TF", "0")
  monkeypatch.setattr(epath.backend.fsspec_backend, "fs", lambda _: bucket)
  for name in ("train/a/0.png", "train/a/b/1.png", "train/2.png", "val/3.png"):
    photo(tmp_path / name)
    bucket.pipe(f"gs://bucket/photos/{name}", (tmp_path / name).read_bytes())
  np.testing.assert_equal(train(load("gs://bucket/photos")), train(load(tmp_path)))


def test_listing_takes_little_more_memory_than_the_names(tmp_path, monkeypatch):
  count = 200_000
  entries = ((f"photo_{index:07d}.jpg", False) for index in reversed(range(count)))
  monkeypatch.setattr(listing, "_entries", lambda _: entries)
  tracemalloc.start()
  names = listing.images(epath.Path(tmp_path))
  _, peak = tracemalloc.get_traced_memory()
  tracemalloc.stop()
  assert (len(names), names[0], names[-1]) == (
    count,
    b"photo_0000000.jpg",
    b"photo_0199999.jpg",
  )
  assert peak < 60 * count
