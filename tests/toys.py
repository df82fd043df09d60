"""Models small enough to train in a test."""

import runpy
from pathlib import Path

import jax
import numpy as np

ROOT = Path(__file__).parent.parent


def tiny(name="mmt_celeba", **overrides):
  """A shipped config at 32 px with the narrowest networks; `a__b=1` sets `a.b`."""
  config = runpy.run_path(ROOT / "configs" / f"{name}.py")["get_config"]("small")
  config.update(steps=4, batch_size=4, log_every=1, checkpoint_every=2)
  config.precision = "float32"
  config.model.size = 32
  config.model.ct.update(grid=4, colours=16, width=16, depth=2, heads=2)
  config.model.tenet.update(backbone_width=4, backbone_depth=1, widths=(8, 8))
  config.model.mmt.update(widths=(8, 8, 8), depth=1, classes=3, attention_stages=1)
  config.critic.width = 2
  config.eval.count = 4
  config.update_from_flattened_dict(
    {key.replace("__", "."): value for key, value in overrides.items()}
  )
  return config


def random_variables(model, seed=0):
  """Weights of a lively scale, drawn in NumPy, which is far quicker than `init`."""
  rng = np.random.default_rng(seed)

  def draw(path, leaf):
    name, noise = path[-1].key, rng.standard_normal(leaf.shape, np.float32)
    if name in ("scale", "variance", "up"):
      return np.exp(0.1 * noise)
    if name.endswith("kernel"):
      return noise / float(np.prod(leaf.shape[:-1]) ** 0.5)
    return 0.3 * noise

  return jax.tree.map_with_path(draw, jax.eval_shape(model.init, jax.random.key(0)))
