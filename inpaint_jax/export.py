"""The fill function and its weights as one `jax.export` artifact."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, UInt8, UInt32

from inpaint_jax import inpainter, pictures
from inpaint_jax.model import Model

PLATFORMS = ("cpu", "cuda", "tpu")


def serialize(model: Model, variables: Any, batch_size: int = 1) -> bytes:
  """An artifact that needs only JAX to run.

  ```python
  fill = jax.export.deserialize(bytearray(path.read_bytes())).call
  filled = fill(image, hole, np.uint32(seed))
  ```

  Row i of its result is sample i of `Inpainter` for a photo of the model's size.
  """

  def fill(
    image: UInt8[Array, "b s s 3"], hole: Bool[Array, "b s s"], seed: UInt32[Array, ""]
  ) -> UInt8[Array, "b s s 3"]:
    samples = jnp.arange(batch_size, dtype=jnp.uint32)
    ids = jnp.stack(jnp.broadcast_arrays(seed, samples, jnp.uint32(0)), axis=1)
    floats = pictures.from_uint8(image)
    filled, _ = inpainter.fill_views(model, variables, floats, hole, ids)
    return jnp.where(hole[..., None], pictures.to_uint8(filled), image)

  square = (batch_size, model.size, model.size)
  exported = jax.export.export(jax.jit(fill), platforms=PLATFORMS)(
    jax.ShapeDtypeStruct((*square, 3), jnp.uint8),
    jax.ShapeDtypeStruct(square, jnp.bool_),
    jax.ShapeDtypeStruct((), jnp.uint32),
  )
  return bytes(exported.serialize())
