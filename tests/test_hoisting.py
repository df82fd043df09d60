import jax
import jax.numpy as jnp
import numpy as np

from inpaint_jax import hoisting


def test_work_on_the_weights_runs_once_and_changes_no_result():
  calls = []

  def doubled(x):
    calls.append(x.shape)
    return 2 * x

  def function(weights, x):
    kernel = jax.pure_callback(doubled, weights["kernel"], weights["kernel"])
    return {"y": (x + np.arange(2)) @ kernel, "same": weights["bias"], "one": 1.0}

  weights = {"kernel": jnp.eye(2), "bias": jnp.ones(3)}
  bound = hoisting.bind(function, weights)
  for value in (1, 5):
    result = bound(np.full((4, 2), value, np.float32))
    np.testing.assert_array_equal(result["y"], [[2 * value, 2 * value + 2]] * 4)
    np.testing.assert_array_equal(result["same"], weights["bias"])
    assert result["one"] == 1
  assert len(calls) == 1
  assert bound(np.zeros((3, 2), np.float32))["y"].shape == (3, 2)
