import jax
import numpy as np
import pytest
from skimage import color, data, feature

from inpaint_jax import edges


@pytest.mark.parametrize("sigma", [1.0, 3.0])
def test_canny_agrees_with_scikit_image(sigma):
  photos = np.stack(
    [x[:280, 100:350] / 255 for x in (data.astronaut(), data.chelsea())]
  )
  expected = np.stack([feature.canny(color.rgb2gray(x), sigma) for x in photos])
  found = jax.jit(edges.canny, static_argnums=1)(np.float32(photos), sigma)
  assert expected.sum() > 1000
  assert (found != expected).sum() <= 0.002 * expected.sum()
