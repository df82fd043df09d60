import pytest

from inpaint_jax import Inpainter


@pytest.fixture(scope="session")
def inpainter(tiny_transinpaint):
  return Inpainter.load(tiny_transinpaint)
