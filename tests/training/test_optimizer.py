import numpy as np
import optax
import pytest

from inpaint_jax import defaults
from inpaint_jax.training import optimizer

rng = np.random.default_rng(0)
SHAPES = {"kernel": (3, 3, 16, 24), "head": (3, 3, 16, 3), "bias": (24,)}
PARAMS, GRADS = (
  {name: rng.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}
  for _ in range(2)
)


def adam(**fields):
  config = defaults.mmt().generator.adam
  config.update(fields)
  return config


def first_direction(grads=GRADS, **fields):
  state = optax.scale_by_adam().init(PARAMS)
  return optimizer.direction(adam(**fields), grads, state, PARAMS)[0]


def test_the_rate_rises_then_falls_to_its_floor():
  config = adam(rate=2.0, warmup=0.01, floor=0.1)
  rates = [optimizer.rate(config, step, 1000) for step in (0, 9, 500, 1000)]
  assert rates == pytest.approx([0.2, 2.0, 1.1, 0.2], rel=1e-3)


def test_decay_shrinks_kernels_and_spares_biases():
  plain, decayed = first_direction(), first_direction(decay=0.5)
  np.testing.assert_allclose(plain["bias"], np.sign(GRADS["bias"]), atol=1e-4)
  np.testing.assert_array_equal(decayed["bias"], plain["bias"])
  added = decayed["kernel"] - plain["kernel"]
  np.testing.assert_allclose(added, 0.5 * PARAMS["kernel"], atol=1e-6)


def test_muon_levels_wide_kernels_and_leaves_the_rest_to_adam():
  lopsided = GRADS | {"kernel": GRADS["kernel"] * np.geomspace(1, 30, 24, dtype="f4")}
  plain, muon = (first_direction(lopsided, muon=x) for x in (False, True))
  for name in ("head", "bias"):
    np.testing.assert_array_equal(muon[name], plain[name])
  u, _, v = np.linalg.svd(lopsided["kernel"].reshape(-1, 24), full_matrices=False)
  along = u.T @ np.reshape(muon["kernel"], (-1, 24)) @ v.T / (0.2 * 144**0.5)
  np.testing.assert_allclose(along, np.eye(24), atol=0.35)
