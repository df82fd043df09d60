"""Each data set, in a miniature of the layout it unpacks to."""

import numpy as np
import pytest

from inpaint_jax.data import datasets
from inpaint_jax.errors import InputError


@pytest.mark.parametrize("name", datasets.DATASETS)
def test_a_missing_data_set_says_where_to_get_and_put_it(
  name, tmp_path, load, monkeypatch
):
  monkeypatch.setenv("HOME", str(tmp_path))
  with pytest.raises(
    InputError, match=f"not at {tmp_path}/datasets/{name}: get .*http"
  ):
    load("", name=name)


@pytest.fixture
def faces(tmp_path, photo, save):
  """Four faces: skin, with an eye on the left half and hair on top of both."""
  root = tmp_path / "CelebAMask-HQ"
  original = {0: 162770, 2001: 162771, 28999: 182638, 29000: 5}
  areas = {"skin": np.s_[:], "l_eye": np.s_[:, :8], "hair": np.s_[:4]}
  for number in original:
    photo(root / f"CelebA-HQ-img/{number}.jpg", (32, 32))
    for part, area in areas.items():
      mask = np.zeros((16, 16, 3), np.uint8)
      mask[area] = 255
      anno = root / f"CelebAMask-HQ-mask-anno/{number // 2000}"
      save(anno / f"{number:05d}_{part}.png", mask)
  rows = "".join(
    f"{new}  {old}  {old + 1:06d}.jpg\r\n" for new, old in original.items()
  )
  (root / "CelebA-HQ-to-CelebA-mapping.txt").write_text(rows)
  return root


@pytest.mark.parametrize("header", ["", "idx orig_idx orig_file\n"])
def test_faces_have_both_papers_splits(faces, load, train, held_out, numbers, header):
  mapping = faces / "CelebA-HQ-to-CelebA-mapping.txt"
  mapping.write_text(header + mapping.read_text())
  official, mmt = load(faces.parent), load(faces, split="mmt")
  assert (numbers(train(official)), numbers(held_out(official))) == ({1, 4}, {3})
  assert (numbers(train(mmt)), numbers(held_out(mmt))) == ({1, 2, 3}, {4})
  assert official.describe()["layout"] == "celeba_hq"
  mapping.write_text("0 1 000002.jpg")
  with pytest.raises(InputError, match="does not list every face"):
    load(faces)


@pytest.mark.parametrize(
  ("classes", "hair", "eye", "skin", "mirrored_eye"),
  [(19, 13, 4, 1, 5), (15, 1, 3, 8, 3)],
)
def test_face_parts_are_merged(
  faces, load, train, held_out, classes, hair, eye, skin, mirrored_eye
):
  data = load(faces, classes=classes)
  assert held_out(data)["label"][0, ::8, ::8].tolist() == [[hair, hair], [eye, skin]]
  rows = {tuple(row) for row in train(data)["label"][:, 8, ::8].tolist()}
  assert rows == {(eye, skin), (skin, mirrored_eye)}


def test_cityscapes_maps_ids_and_trains_on_its_test_frames(
  tmp_path, photo, save, load, train, held_out
):
  ids = np.tile(np.array([7, 26, 33, 0], np.uint8), (2, 1))
  for split in ("train", "test", "val"):
    frame = f"{split}/city/city_000000_000019"
    photo(tmp_path / f"leftImg8bit/{frame}_leftImg8bit.png", (16, 32))
    save(tmp_path / f"gtFine/{frame}_gtFine_labelIds.png", ids)
    photo(tmp_path / f"gtFine/{frame}_gtFine_color.png")
  fields = {"crop": "squash", "flip": False}
  batch = train(load(tmp_path, classes=20, **fields))
  rows = batch["label"][:, 0, ::4].tolist()
  seen = dict(zip(batch["image"][:, 0, 0, 0].tolist(), rows, strict=True))
  assert seen == {1: [0, 13, 18, 19], 3: [255] * 4}
  scored = held_out(load(tmp_path, classes=19, **fields))
  assert scored["label"][:, 0, ::4].tolist() == [[0, 13, 18, 255]]


@pytest.mark.parametrize(
  ("training", "validation", "ignored"),
  [
    ("data_256/a/airfield/1.jpg", "val_256/Places365_val_1.jpg", "test_256/1.jpg"),
    ("data_256_standard/a/b/c/1.jpg", "val_256/1.jpg", "test_256/1.jpg"),
    ("train/n01440764/n01440764_1.JPEG", "val/ILSVRC2012_val_1.JPEG", "test/1.JPEG"),
    (
      "ILSVRC/Data/CLS-LOC/train/n01/1.JPEG",
      "ILSVRC/Data/CLS-LOC/val/1.JPEG",
      "ILSVRC/Data/CLS-LOC/test/1.JPEG",
    ),
    ("OutdoorSceneTrain_v2/sky/1.png", "OutdoorSceneTest300/OST_001.png", "x/1.png"),
  ],
)
def test_unlabelled_sets_keep_their_splits(
  tmp_path, photo, load, train, held_out, numbers, training, validation, ignored
):
  for name in (training, validation, ignored):
    photo(tmp_path / name)
  data = load(tmp_path)
  assert (numbers(train(data, steps=1)), numbers(held_out(data))) == ({1}, {2})


def test_imagenet_scores_a_thousand_images(tmp_path, photo, load):
  photo(tmp_path / "ILSVRC2012_img_train/n01/1.JPEG")
  photo(first := tmp_path / "ILSVRC2012_img_val/0.JPEG")
  for index in range(1, 1100):
    first.with_stem(str(index)).hardlink_to(first)
  assert load(tmp_path).describe()["eval_count"] == 1000


def test_ost_has_nine_classes(tmp_path, photo, save, load, train, held_out):
  label = np.array([[7, 8], [255, 1]], np.uint8)
  photo(tmp_path / "OutdoorSeg/images/a.jpg", (16, 16))
  save(tmp_path / "OutdoorSeg/annotations/a.png", label)
  photo(tmp_path / "OutdoorSceneTest300/OutdoorSceneTest300/OST_001.png", (16, 16))
  save(tmp_path / "OutdoorSceneTest300_anno/OST_001.png", label)
  data = load(tmp_path, classes=9, flip=False)
  for batch in (train(data, steps=1), held_out(data)):
    assert batch["label"][0, ::8, ::8].tolist() == [[7, 8], [8, 1]]


@pytest.mark.parametrize(("folder", "count"), [("places365", 5), ("OST", 2)])
def test_a_validation_set_alone_evaluates_but_does_not_train(
  shared, load, held_out, folder, count
):
  data = load(shared / "data/layouts" / folder, size=64)
  assert held_out(data)["valid"].sum() == count
  with pytest.raises(InputError, match="held out"):
    data.require_training()


def test_real_street_scenes_keep_their_own_indices(shared, load, train):
  data = load(shared / "data/camvid", size=64, classes=20, name="cityscapes")
  assert (data.describe()["train_count"], data.describe()["eval_count"]) == (367, 101)
  assert np.unique(train(data)["label"]).tolist() == list(range(12))
