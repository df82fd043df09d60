"""What every model promises about a fill."""

import functools

import jax
import numpy as np
import pytest
from toys import random_variables, tiny

from inpaint_jax import InputError
from inpaint_jax.frozen import detr
from inpaint_jax.model import Model

DETECTING = {"model__ct__instance_tokens": "classes", "model__ct__detector_size": 32}
BORROWING = {"model__borrow": 1.0}
MODELS = {"celeba": DETECTING, "mmt_celeba": {}, "hybrid_celeba": BORROWING}

rng = np.random.default_rng(0)
IMAGE = rng.uniform(-1, 1, (1, 32, 32, 3)).astype(np.float32)
HOLE = np.zeros((1, 32, 32), bool)
HOLE[:, 5:22, 11:29] = True  # Its edges cut through the prior's cells.


@functools.cache
def filler(name):
  model = Model.build(tiny(name, **MODELS[name]).model.to_dict())
  variables = random_variables(model)
  if model.detects:
    variables["detr"] = detr.random(0)
    variables["detr"]["classes.bias"][1] = 1e3  # It finds people everywhere.
  compiled = jax.jit(functools.partial(model.fill, extras=True))

  def fill(image=IMAGE, seed=0):
    keys = jax.random.split(jax.random.key(seed), (1, 2))
    return jax.device_get(compiled(variables, image, HOLE, keys))

  return fill


@pytest.mark.parametrize("name", MODELS)
def test_known_pixels_return_unchanged(name):
  for sample in filler(name)().image[0]:
    np.testing.assert_array_equal(sample[~HOLE[0]], IMAGE[~HOLE])
    assert np.isfinite(sample).all()
    assert (sample[HOLE[0]] != IMAGE[HOLE]).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("hidden", [0.7, np.nan])
def test_hidden_pixels_change_nothing(name, hidden):
  other = np.where(HOLE[..., None], np.float32(hidden), IMAGE)
  jax.tree.map(np.testing.assert_array_equal, filler(name)(other), filler(name)())


@pytest.mark.parametrize("name", MODELS)
def test_one_seed_gives_one_picture(name):
  first, again, other = (filler(name)(seed=seed).image for seed in (1, 1, 2))
  np.testing.assert_array_equal(first, again)
  varies = name != "mmt_celeba"
  assert (first != other).any() == varies
  assert (first[0, 0] != first[0, 1]).any() == varies


def test_mmt_takes_any_multiple_of_its_stride():
  model = Model.build(tiny(**BORROWING).model.to_dict())
  image, hole = np.zeros((1, 64, 96, 3), np.float32), np.ones((1, 64, 96), bool)
  keys = jax.random.split(jax.random.key(0), (1, 1))
  output = jax.eval_shape(model.fill, random_variables(model), image, hole, keys)
  assert output.image.shape == (1, 1, 64, 96, 3)


@pytest.mark.parametrize(("size", "borrow"), [(32, -1.0), (48, 1.0)])
def test_borrowing_that_cannot_work_is_refused(size, borrow):
  config = tiny("celeba", model__size=size, model__borrow=borrow)
  with pytest.raises(InputError, match=r"model\.borrow"):
    Model.build(config.model.to_dict())
