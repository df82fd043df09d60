"""Texture that a smooth fill borrows from the photo around it."""

import jax
import numpy as np
import pytest

from inpaint_jax import borrowing

add = jax.jit(borrowing.add)
HOLE = np.pad(np.ones((64, 48), bool), ((32, 32), (56, 56)))
DEEP = np.s_[40:88, 64:96]


def noise(deviation):
  grey = np.random.default_rng(0).normal(0, deviation, (*HOLE.shape, 1))
  return np.float32(grey.repeat(3, 2))


def smoothly_filled(photo, colour=0):
  return np.where(HOLE[..., None], np.float32(colour), photo)


def test_a_flat_fill_takes_the_grain_around_it_and_keeps_its_colour():
  colour = np.float32([0.4, -0.2, 0.1])
  fill = smoothly_filled(colour + noise(0.1), colour)
  result = np.asarray(add(fill, HOLE, 6.0))
  np.testing.assert_array_equal(result[~HOLE], fill[~HOLE])
  np.testing.assert_allclose(result[DEEP].std((0, 1)), 0.1, rtol=0.25)
  np.testing.assert_allclose(result[DEEP].mean((0, 1)), colour, atol=0.01)


def test_the_strength_bounds_it():
  fill = smoothly_filled(noise(0.1))
  weak, strong = (np.abs(add(fill, HOLE, s)[DEEP]).max() for s in (0.3, 0.6))
  assert 0.01 < weak < 0.03
  assert strong == pytest.approx(2 * weak, rel=0.02)


def test_a_clear_sky_borrows_nothing_from_the_gravel_beside_it():
  photo = noise(0.2)
  photo[:, 24:] = 0
  assert np.abs(add(photo, HOLE, 1.0)[HOLE]).max() < 1 / 255


def test_stripes_keep_their_direction():
  stripes = 0.2 * np.sin(np.arange(len(HOLE), dtype=np.float32))[:, None, None]
  result = add(smoothly_filled(stripes + noise(0)), HOLE, 1.5)[DEEP]
  down, across = (np.abs(np.diff(result, axis=axis)).mean() for axis in (0, 1))
  assert down > 0.05
  assert across < down / 4


def test_a_flat_fill_does_not_tile_itself():
  result = np.asarray(add(smoothly_filled(noise(0.1)), HOLE, 1.0))[DEEP][..., 0]
  for x in (result, result.T):
    assert np.corrcoef(x[16:].ravel(), x[:-16].ravel())[0, 1] < 0.3


@pytest.mark.parametrize("hidden", [False, True])
def test_with_no_hole_or_nothing_known_it_changes_nothing(hidden):
  fill = noise(0.1)[:32, :32]
  result = add(fill, np.full((32, 32), hidden), 1.0)
  np.testing.assert_allclose(result, fill, atol=1e-5)
