import jax
import numpy as np

from inpaint_jax.nets import membrane

stretch = jax.jit(membrane.stretch)
HOLE = np.pad(np.ones((1, 24, 40), bool), ((0, 0), (20, 20), (28, 28)))


def test_a_ramp_is_continued_and_known_pixels_are_kept():
  ramp = np.broadcast_to(np.linspace(-1, 1, 96, dtype="f4")[:, None], (1, 64, 96, 3))
  fill = stretch(np.where(HOLE[..., None], np.nan, ramp), HOLE)
  np.testing.assert_array_equal(fill[~HOLE], ramp[~HOLE])
  np.testing.assert_allclose(fill, ramp, atol=0.03)


def test_one_known_pixel_fills_everything_and_none_stays_finite():
  image, hole = np.full((1, 64, 96, 3), 0.4, "f4"), np.ones_like(HOLE)
  assert np.isfinite(stretch(image, hole)).all()
  hole[0, 3, 5] = False
  np.testing.assert_allclose(stretch(image, hole), 0.4, atol=1e-4)
