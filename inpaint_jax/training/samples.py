"""Sample grids: a few held-out photos, filled as a user would get them."""

import contextlib
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from inpaint_jax import pictures, runtime
from inpaint_jax.data.pipeline import Data
from inpaint_jax.model import Model, Variables

_ROWS = 6
_COLUMNS = ("prior", "coarse", "edges", "segmentation", "image")


def _drawn(model: Model, variables: Variables, image: Array, hole: Array) -> dict:
  keys = jax.random.split(jax.random.key(0), (len(image), 1))
  if "generator" not in variables:
    blanked = jnp.where(hole[..., None], 0, image)
    return {"prior": model.sample_prior(variables, blanked, hole, keys)}
  output = model.fill(variables, image, hole, keys, extras=True)
  return jax.tree.map(lambda x: x[:, 0], output.extras | {"image": output.image})


def painter(
  model: Model, data: Data, protocol: str, seed: int
) -> Callable[[Variables], np.ndarray]:
  """Draws a row a photo: masked, what the model has of `_COLUMNS`, and the truth."""
  batches = data.eval_batches(
    protocol=protocol, count=_ROWS, batch_size=_ROWS, seed=seed
  )
  with contextlib.closing(batches):
    batch = next(batches)
  truth, hole = batch["image"][batch["valid"]], batch["hole"][batch["valid"]]
  draw = runtime.jit(functools.partial(_drawn, model))

  def paint(variables: Variables) -> np.ndarray:
    drawn = draw(variables, pictures.from_uint8(truth), hole)
    middle = [pictures.extra_picture(k, drawn[k]) for k in _COLUMNS if k in drawn]
    columns = [np.where(hole[..., None], np.uint8(255), truth), *middle, truth]
    return pictures.grid(list(zip(*columns, strict=True)))

  return paint
