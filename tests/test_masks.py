"""Mask protocols, against their published areas."""

import numpy as np
import pytest
from PIL import Image

from inpaint_jax import cli, masks
from inpaint_jax.errors import InputError


def areas(protocol, size, count):
  holes = (masks.numbered(protocol, size, 0, index) for index in range(count))
  return np.array([100 * np.count_nonzero(hole) / size**2 for hole in holes])


# Mean areas of the authors' own generators.
@pytest.mark.parametrize(
  ("protocol", "size", "percent"),
  [
    ("lama-thin", 256, 29),
    ("lama-medium", 256, 24),
    ("lama-thick", 256, 27),
    ("lama-thin", 512, 29),
    ("lama-medium", 512, 28),
    ("lama-thick", 512, 28),
    ("mat-small", 256, 21),
    ("mat-large", 256, 40),
    ("mat-small", 512, 22),
    ("mat-large", 512, 40),
    ("mmt", 256, (60 + 100 / 6) / 2),  # half walks, half squares of side 1 / U(2, 3)
    ("lama-medium", 64, 24),
    ("mat-large", 64, 40),
  ],
)
def test_mean_area_is_the_published_one(protocol, size, percent):
  found = areas(protocol, size, 1000 if protocol == "lama-thin" else 2000)
  assert found.mean() == pytest.approx(percent, abs=2)
  assert not protocol.startswith("lama") or found.max() <= 50


@pytest.mark.parametrize("size", [16, 100, 256])
@pytest.mark.parametrize(
  ("low", "high"), [(0, 1), (10, 20), (30, 40), (50, 60), (80, 90)]
)
def test_buckets_go_by_true_area(size, low, high):
  found = areas(f"ratio-{low}-{high}", size, 40)
  assert low < found.min() and found.max() <= high
  assert found.mean() == pytest.approx((low + high) / 2, abs=1.5)


@pytest.mark.parametrize(
  ("protocol", "size", "start", "stop"),
  [("center", 256, 64, 192), ("center-96", 256, 80, 176), ("center-96", 64, 20, 44)],
)
def test_centre_squares_are_exact(protocol, size, start, stop):
  expected = np.zeros((size, size), bool)
  expected[start:stop, start:stop] = True
  np.testing.assert_array_equal(masks.numbered(protocol, size, 0, 0), expected)


def test_transinpaint_masks_are_boxes_or_strokes_across_one():
  holes = [masks.numbered("transinpaint", 256, 0, index) for index in range(200)]
  boxes = [h.mean() for h in holes if h.sum() == h.any(0).sum() * h.any(1).sum()]
  assert 80 < len(boxes) < 120
  assert 0.095 < min(boxes) < 0.13 and 0.47 < max(boxes) < 0.505


@pytest.mark.parametrize("protocol", masks.PROTOCOLS)
def test_masks_are_seeded_and_never_empty_or_full(protocol):
  for size in (8, 33, 128):
    for index in range(20):
      hole = masks.numbered(protocol, size, 1, index)
      assert hole.dtype == bool and hole.shape == (size, size)
      assert hole.any() and not hole.all()
  np.testing.assert_array_equal(hole, masks.numbered(protocol, 128, 1, 19))
  differs = (hole != masks.numbered(protocol, 128, 2, 19)).any()
  assert differs != protocol.startswith("center")


def test_mixed_masks_run_from_specks_to_half_the_picture():
  small, large = np.percentile(areas("mixed", 128, 500), [10, 95])
  assert small < 4 and large > 45


def test_a_folder_gives_each_file_once_and_keeps_its_area(tmp_path):
  (tmp_path / "sub").mkdir()
  (tmp_path / "readme.txt").touch()
  (tmp_path / "._0.png").touch()
  for index, white in enumerate((255, 1, 255)):
    mask = np.zeros((64, 64), np.uint8)
    mask[: 16 * (index + 1), 1::3] = white
    Image.fromarray(mask).save(tmp_path / f"sub/{index}.PNG")
  found = np.sort(areas(str(tmp_path), 32, 3))
  np.testing.assert_allclose(found, np.array([25, 50, 75]) / 3, rtol=0.1)
  rng = np.random.default_rng(0)
  assert len({masks.draw(str(tmp_path), 32, rng).sum() for _ in range(30)}) == 3


def test_nvidias_masks_stay_in_their_bucket(shared):
  assert areas(str(shared / "data/masks/30-40"), 256, 100).mean() == pytest.approx(
    35, abs=2
  )


def write(folder, **changes):
  options = {"protocol": "mat-small", "count": 3, "size": 64, "seed": 5} | changes
  flags = [f"--{name}={value}" for name, value in options.items()]
  return cli.main(["masks", *flags, "-o", str(folder)])


def test_the_command_writes_evaluations_masks_once(tmp_path, capsys):
  assert write(tmp_path / "a/b") == 0
  with pytest.raises(SystemExit):
    write(tmp_path / "a/b", seed=6)
  assert "not an empty folder" in capsys.readouterr().err
  paths = sorted((tmp_path / "a/b").iterdir())
  assert [path.name for path in paths] == ["00000.png", "00001.png", "00002.png"]
  for index, path in enumerate(paths):
    expected = 255 * masks.numbered("mat-small", 64, 5, index)
    np.testing.assert_array_equal(Image.open(path), expected)


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"protocol": "lama"}, "lama-thin"),
    ({"protocol": ""}, "unknown mask protocol"),
    ({"protocol": "ratio-40-30"}, "LOW < HIGH"),
    ({"protocol": "ratio-0-1", "size": 8}, "no 8 px mask"),
    ({"size": 100_000}, "8 to 4096"),
    ({"count": 0}, "--count"),
    ({"seed": -1}, "seed"),
  ],
)
def test_bad_options_give_one_line_and_no_folder(tmp_path, capsys, changes, message):
  with pytest.raises(SystemExit):
    write(tmp_path / "out", **changes)
  (line,) = capsys.readouterr().err.splitlines()
  assert message in line and not any(tmp_path.iterdir())


def test_a_folder_without_masks_is_refused(tmp_path):
  with pytest.raises(InputError, match="holds no images"):
    masks.check(str(tmp_path))
