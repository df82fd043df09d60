"""Masks are read as meant."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from inpaint_jax.errors import InputError
from inpaint_jax.photos import holes
from inpaint_jax.photos.files import Photo

PHOTO = Photo(data.astronaut()[:240:2, 100:420:2])
HOLE = np.zeros(PHOTO.shape, bool)
HOLE[30:70, 50:110] = True


def paint(inside, outside, dtype=np.uint8):
  return np.where(HOLE[..., None], np.array(inside, dtype), np.array(outside, dtype))


def find(mask, photo=PHOTO, tell=lambda note: None, **options):
  return holes.find(photo, None if mask is None else Photo(mask), tell=tell, **options)


@pytest.mark.parametrize(
  "mask",
  [
    paint([255], [0]),
    paint([1], [0]),
    paint([0.4], [0.1], np.float32),
    paint([65535], [300], np.uint16),
    paint([0, 0, 255], [0, 0, 0]),
    paint([255, 255, 255, 255], [0, 0, 0, 255]),
    paint([255, 255, 255, 255], [0, 0, 0, 0]),
    paint([255, 0, 0, 100], [0, 0, 0, 0]),
    np.dstack([PHOTO.pixels, paint([0], [255])]),
    np.dstack([PHOTO.pixels, paint([0], [255])]) * ~HOLE[..., None],
  ],
)
def test_the_hole_is_found_however_it_was_painted(mask):
  np.testing.assert_array_equal(find(mask), HOLE)


def test_an_erased_copy_may_be_at_another_scale():
  small = np.asarray(Image.fromarray(PHOTO.pixels).reduce(2))
  mask = np.dstack([small, paint([0], [255])[::2, ::2]])
  np.testing.assert_array_equal(find(mask), HOLE)


def test_white_strokes_on_a_white_part_of_the_photo_are_strokes():
  photo = Photo(PHOTO.pixels | paint([255], [0]))
  np.testing.assert_array_equal(find(paint([255] * 4, [0] * 4), photo), HOLE)


def test_palette_and_jpeg_masks():
  indexed = Image.fromarray(np.uint8(~HOLE))
  indexed.putpalette([255, 255, 255, 0, 0, 0])
  for image, kind in (
    (indexed, "PNG"),
    (indexed, "BMP"),
    (indexed.convert("L"), "JPEG"),
  ):
    stream = io.BytesIO()
    image.save(stream, kind)
    np.testing.assert_array_equal(holes.read_hole(stream.getvalue()), HOLE)


def test_a_soft_edge_counts_from_half():
  soft = ndimage.gaussian_filter(HOLE * 255.0, 3).round().astype(np.uint8)
  np.testing.assert_array_equal(find(soft[..., None]), soft >= 128)


@pytest.mark.parametrize(
  "mask",
  [
    paint([0, 0, 0, 255], [0, 0, 0, 0]),
    paint([255, 255], [255, 0]),
    paint([0, 0, 0, 255], [255, 255, 255, 0]),
    np.dstack([PHOTO.pixels[::-1], paint([255], [0])]),
  ],
)
def test_an_ambiguous_mask_is_refused_until_the_option_settles_it(mask):
  with pytest.raises(InputError, match="--alpha-hole"):
    find(mask)
  np.testing.assert_array_equal(find(mask, alpha_hole="opaque"), HOLE)
  np.testing.assert_array_equal(find(mask, alpha_hole="transparent"), ~HOLE)


def test_without_a_mask_the_hole_is_the_erased_part_and_its_soft_rim():
  alpha = paint([0], [255])
  alpha[29, 50:110] = alpha[100:, :20] = 200
  expected = HOLE.copy()
  expected[29, 50:110] = True
  np.testing.assert_array_equal(
    find(None, Photo(np.dstack([PHOTO.pixels, alpha]))), expected
  )


@pytest.mark.parametrize(
  ("mask", "words"),
  [
    (None, "no mask"),
    (paint([9], [9]), "whole picture"),
    (paint([1], [0])[:100, :100], "100x100 and the photo 160x120"),
    (PHOTO.pixels | paint([255, 0, 0], [0, 0, 0]), "copy of the photo"),
  ],
)
def test_what_cannot_be_meant_is_refused(mask, words):
  with pytest.raises(InputError, match=words):
    find(mask)


def test_scaled_and_empty_masks_are_mentioned():
  notes = []
  np.testing.assert_array_equal(
    find(paint([1], [0])[::2, ::2], tell=notes.append), HOLE
  )
  assert not find(paint([0], [0]), tell=notes.append).any()
  assert "80x60 to 160x120" in notes[0] and "empty" in notes[1]


def test_a_thin_line_survives_shrinking():
  line = np.zeros((1200, 1600), bool)
  line[333] = True
  assert holes.fit(line, (120, 160)).sum(0).tolist() == [1] * 160


@pytest.mark.parametrize("radius", [1, 2, 7, 40, 300])
def test_dilation_is_a_disc(radius):
  specks = np.random.default_rng(radius).random((61, 83)) < 0.002
  expected = ndimage.distance_transform_edt(~specks) <= radius
  np.testing.assert_array_equal(holes.grow(specks, radius), expected)


def test_inverting_comes_before_dilating():
  grown = find(paint([0], [255]), invert=True, dilate=2)
  np.testing.assert_array_equal(grown, holes.grow(HOLE, 2))


def test_a_mask_file_is_named_in_its_fault(tmp_path):
  Image.fromarray(HOLE).save(tmp_path / "m.png")
  with pytest.raises(InputError, match=r"m\.png: .*aspect"):
    holes.read_hole(tmp_path / "m.png", (50, 50))
