import numpy as np
import pytest
from PIL import Image, ImageDraw

from inpaint_jax.photos import crops


def planned(hole):
  return [crop for wave in crops.plan(hole, 256) for crop in wave]


def drawn(size, lines=(), boxes=()):
  image = Image.new("1", size)
  for line, width in lines:
    ImageDraw.Draw(image).line(line, 1, width)
  for box in boxes:
    ImageDraw.Draw(image).rectangle(box, 1)
  return np.array(image)


@pytest.mark.parametrize("seed", range(30))
def test_each_hole_pixel_is_filled_once_from_inside_a_window(seed):
  rng = np.random.default_rng(seed)
  size = rng.integers(1, 2000, 2)
  lines = [
    ((rng.random((2, 2)) * size).ravel().tolist(), int(2 ** rng.uniform(0, 9)))
    for _ in range(4)
  ]
  hole = drawn(tuple(size), lines) | (rng.random(size[::-1]) < 1e-5)
  times = np.zeros(hole.shape, np.uint8)
  for wave in crops.plan(hole, 256):
    written = np.zeros(hole.shape, bool)
    for crop in wave:
      written[crop.box] = True
    for crop in wave:
      times[crop.box] += crop.claim()
      assert written[crop.window].sum() == crop.claim().size
      assert max(hole[crop.window].shape) / crop.scale < 256.5
  assert (times[hole] == 1).all()


def test_a_photo_no_larger_than_the_model_is_one_pass():
  (crop,) = planned(drawn((256, 200), [((0, 0, 255, 199), 3)]))
  assert crop.scale == 1 and crop.window == (slice(0, 200), slice(0, 256))


def test_a_scratch_across_24_megapixels_is_followed_at_full_detail():
  plan = planned(drawn((6000, 4000), [((0, 0, 5999, 3999), 5)]))
  assert {crop.scale for crop in plan} == {1} and len(plan) <= 6000 / 160


def test_a_scratch_keeps_its_scale_where_it_meets_a_large_hole():
  hole = drawn((6000, 4000), [((0, 2000, 5999, 2000), 5)], [(2500, 1500, 3500, 2500)])
  (wide,) = [crop for crop in planned(hole) if crop.scale > 1]
  assert 2000 <= wide.scale * 256 <= 2600


def test_thousands_of_specks_cost_no_more_than_tiling_the_photo():
  hole = np.random.default_rng(0).random((2000, 3000)) < 1e-3
  assert len(planned(hole)) <= 1.2 * 11 * 16
