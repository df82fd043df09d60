"""Labels stay on their pixels, and augmentation does what its fields say."""

import numpy as np
import pytest
from PIL import Image

from inpaint_jax.data import augment
from inpaint_jax.errors import InputError

CELLS = np.arange(12, dtype=np.uint8).reshape(3, 4)


def enlarged(cells, factor):
  return cells.repeat(factor, 0).repeat(factor, 1)


@pytest.fixture
def scene(tmp_path, save, photo):
  """A photo whose grey level is 20 times its class, and one held out without labels."""
  save(tmp_path / "train/images/x/a.b.png", enlarged(CELLS * 20, 16))
  photo(tmp_path / "val/images/b.png")
  return tmp_path


def as_palette(label):
  image = Image.fromarray(label)
  image.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
  return image


@pytest.mark.parametrize("crop", augment.CROPS)
@pytest.mark.parametrize(
  "label",
  [
    as_palette(enlarged(CELLS, 16)),
    enlarged(CELLS, 4),
    enlarged(CELLS, 32).astype(np.uint16),
    np.dstack([enlarged(CELLS, 16)] * 3),
  ],
)
def test_labels_follow_the_photo(scene, save, load, train, held_out, crop, label):
  save(scene / "train/labels/x/a.b.PNG", label)
  data = load(scene, size=32, classes=12, crop=crop, scale=(0.5, 1.0), turn=0.5)
  batch = train(data)
  agree = np.abs(batch["image"][..., 0] / 20 - batch["label"]) < 0.5
  assert agree.mean((1, 2)).min() > 0.85
  assert "label" not in held_out(data)
  assert "label" not in train(load(scene), steps=1)


@pytest.mark.parametrize(
  ("name", "classes", "swaps"),
  [("celeba_hq", 19, True), ("celeba_hq", 15, False), ("folder", 19, False)],
)
def test_a_mirror_swaps_left_and_right_in_faces(
  scene, save, load, train, name, classes, swaps
):
  save(scene / "train/labels/x/a.b.png", CELLS)
  batch = train(load(scene, size=48, classes=classes, name=name, crop="squash"))
  mirrored = batch["image"][:, 0, 0, 0] > 0
  assert 0 < mirrored.sum() < len(mirrored)
  swapped = np.array([[0, 1, 2, 3], [5, 4, 7, 6], [9, 8, 10, 11]])
  cells = batch["label"][:, ::16, ::12]
  assert (cells[~mirrored] == CELLS).all()
  assert (cells[mirrored] == (swapped if swaps else CELLS)[:, ::-1]).all()


@pytest.mark.parametrize(
  ("file", "label", "message"),
  [
    ("a.b.png", CELLS + 1, r"a\.b\.png has class 12, but model\.mmt\.classes is 12"),
    ("a.b.png", CELLS.astype(np.uint16) * 100, "outside 0 to 255"),
    ("a.b.png", np.dstack([CELLS, CELLS, CELLS * 0]), "holds colours"),
    ("a.b.png", enlarged(CELLS.T, 16), "another shape"),
    ("a.b.jpg", CELLS, "JPEG"),
    ("other.png", CELLS, "inpaint-jax label"),
  ],
)
def test_wrong_labels_are_explained(scene, save, load, file, label, message):
  save(scene / "train/labels/x" / file, label)
  with pytest.raises(InputError, match=message):
    load(scene, classes=12)


def test_no_labels_names_the_command(scene, load):
  with pytest.raises(InputError, match="inpaint-jax label"):
    load(scene, classes=12)


def test_missing_and_damaged_labels_are_named(scene, save, photo, load, train, capsys):
  save(scene / "train/labels/x/a.b.png", np.where(CELLS < 4, 255, CELLS))
  photo(scene / "train/images/bare.png")
  photo(scene / "train/images/torn.png")
  (scene / "train/labels/torn.png").write_bytes(b"\x89PNG")
  data = load(scene, classes=12, crop="squash")
  batch = train(data)
  assert {int(label.min()) for label in batch["label"]} == {4, 255}
  err = capsys.readouterr().err
  assert "1 of 3 photos" in err and "bare.png" in err and "torn.png is damaged" in err


@pytest.fixture
def ramp(tmp_path, save, photo):
  """Red is the column and green the row."""
  rows, columns = np.mgrid[:64, :96].astype(np.uint8)
  save(tmp_path / "train/ramp.png", np.dstack([columns, rows, rows]))
  save(tmp_path / "val/ramp.png", np.dstack([columns, rows, columns]))
  return tmp_path


def spans(batch):
  return np.ptp(batch["image"][..., :2], axis=(1, 2)) + 1


def test_crops_cover_what_they_should(ramp, load, train, held_out):
  def lefts(batch):
    return batch["image"][..., 0].min((1, 2))

  assert set(lefts(train(load(ramp, size=64, crop="center")))) == {16}
  anywhere = load(ramp, size=64, crop="random")
  assert np.ptp(lefts(train(anywhere))) > 24 and (spans(train(anywhere)) == 64).all()
  assert lefts(held_out(anywhere)).tolist() == [16]
  squashed = load(ramp, size=64, crop="squash")
  np.testing.assert_allclose(spans(held_out(squashed)), [[96, 64]], atol=1)
  sides = spans(train(load(ramp, size=64, scale=(0.25, 0.5))))
  assert 16 <= sides.min() < 20 and 28 < sides.max() <= 32


def test_smaller_crops_keep_the_scale(ramp, load, train):
  batch = train(load(ramp, size=64), size=16)
  assert batch["hole"].shape == (32, 16, 16) and (spans(batch) == 16).all()


def test_flips_and_turns_give_all_eight_views(ramp, load, train):
  def views(**fields):
    images = train(load(ramp, crop="center", **fields), steps=12)["image"]
    return len(np.unique(images, axis=0))

  assert (views(flip=False), views(), views(turn=0.75)) == (1, 2, 8)


def test_colour_jitter_varies_colours_and_keeps_greys_grey():
  pixels = np.full((8, 8, 3), 100, np.uint8)
  pixels[0] = 180, 60, 40
  jitter, rng = augment.Augment(color=0.5), np.random.default_rng(0)
  results = np.array([jitter(pixels, None, 8, rng)[0] for _ in range(50)], int)
  assert np.ptp(results[:, 4, 4], axis=-1).max() <= 1
  assert results[:, 0, 0].std(0).min() > 8
  np.testing.assert_allclose(results[:, 0, 0].mean(0), pixels[0, 0], atol=10)
