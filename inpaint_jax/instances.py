"""From a detector's queries to the instances that the transformer reads."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from inpaint_jax import ops

NONE, MISSING = 91, 92  # The classes after COCO's 91.
MOST, THRESHOLD = 16, 0.7


class Instances(NamedTuple):
  """The most confident detections, best first. Boxes are (cx, cy, w, h) in [0, 1]."""

  classes: Int[Array, "b n"]
  boxes: Float[Array, "b n 4"]
  queries: Float[Array, "b n d"]
  kept: Bool[Array, "b n"]


def select(
  logits: Float[Array, "b q 92"],
  boxes: Float[Array, "b q 4"],
  queries: Float[Array, "b q d"],
) -> Instances:
  scores = jax.nn.softmax(logits)[..., :NONE]
  best, order = lax.top_k(scores.max(-1), MOST)
  scores, boxes, queries = (
    jnp.take_along_axis(x, order[..., None], axis=1) for x in (scores, boxes, queries)
  )
  return Instances(scores.argmax(-1), boxes, queries, best >= THRESHOLD)


def bounding_box(hole: Bool[Array, "b h w"]) -> Float[Array, "b 4"]:
  def span(hit: Array) -> tuple[Array, Array]:
    start, end = hit.argmax(1) / hit.shape[1], 1 - hit[:, ::-1].argmax(1) / hit.shape[1]
    return (start + end) / 2, (end - start) * hit.any(1)

  (cx, w), (cy, h) = span(hole.any(1)), span(hole.any(2))
  return jnp.stack([cx, cy, w, h], axis=-1)


def hidden_class(whole: Instances, hole: Bool[Array, "b h w"]) -> Int[Array, " b"]:
  """The class that the hole hides: the target of the missing-class head.

  The data sets have no instance labels, so this is the detection in the whole photo
  with the most area in the hole, among those at least half inside it.
  """

  def inside(centre: Array, side: Array, pixels: int) -> Array:
    distance = jnp.abs((jnp.arange(pixels) + 0.5) / pixels - centre[..., None])
    return (distance <= side[..., None] / 2).astype(jnp.float32)

  cx, cy, w, h = jnp.moveaxis(whole.boxes, -1, 0)
  rows, columns = inside(cy, h, hole.shape[1]), inside(cx, w, hole.shape[2])
  covered = (ops.einsum("bnh,bhw->bnw", rows, hole) * columns).sum(-1)
  hidden = whole.kept & (2 * covered >= jnp.maximum(rows.sum(-1) * columns.sum(-1), 1))
  largest = jnp.where(hidden, covered, -1).argmax(1, keepdims=True)
  return jnp.where(
    hidden.any(1), jnp.take_along_axis(whole.classes, largest, 1)[:, 0], NONE
  )
