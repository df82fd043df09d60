import jax
import jax.numpy as jnp
import numpy as np
import pytest

from inpaint_jax.sampling import Sampler

RNG = np.random.default_rng(0)
MIX = RNG.standard_normal((12, 12, 7), np.float32)
TOKENS = RNG.integers(0, 7, (3, 12), np.int32)
HOLE = RNG.random((3, 12)) < np.array([[0.4], [1.0], [0.0]])
KEYS = jax.random.split(jax.random.key(1), 3)


def logits(tokens, unknown, cells):
  """Every cell's logits depend on every known cell, as a transformer's do."""
  everywhere = jnp.einsum(
    "bi,ijv->bjv", jnp.where(unknown, 0.0, jnp.sin(tokens + 1)), MIX
  )
  return (
    everywhere
    if cells is None
    else jnp.take_along_axis(everywhere, cells[..., None], 1)
  )


def test_the_scan_equals_a_plain_loop():
  expected = TOKENS.copy()
  for tokens, hole, key in zip(expected, HOLE, KEYS, strict=True):
    unknown = hole.copy()
    for step, cell in enumerate(np.flatnonzero(hole)):
      scores = np.asarray(logits(tokens[None], unknown[None], None))[0, cell]
      top = np.argsort(-scores)[:3]
      draw_key = jax.random.split(jax.random.fold_in(key, step))[0]
      tokens[cell] = top[jax.random.categorical(draw_key, scores[top][None])[0]]
      unknown[cell] = False
  sampled = Sampler("gibbs", 3, 1, 1)(logits, TOKENS, HOLE, KEYS)
  np.testing.assert_array_equal(sampled, expected)


@pytest.mark.parametrize(
  "sampler",
  [
    Sampler("gibbs", 1, 5, 1),
    Sampler("confidence", 1, 1, 1),
    Sampler("confidence", 1, 1, 5),
  ],
)
def test_every_hole_cell_is_drawn_and_no_other(sampler):
  def always_nine(tokens, unknown, cells):
    return jax.nn.one_hot(jnp.full((tokens if cells is None else cells).shape, 9), 10)

  sampled = sampler(always_nine, TOKENS, HOLE, KEYS)
  np.testing.assert_array_equal(sampled, np.where(HOLE, 9, TOKENS))


def test_a_pass_commits_the_most_confident_on_a_cosine_schedule():
  confidence, unknown = 100 * jnp.arange(12.0), jnp.arange(12) < 10
  commit = Sampler("confidence", 1, 1, 2).most_confident(
    confidence, unknown, jnp.array(10), jnp.array(0.5), KEYS[0]
  )
  assert np.flatnonzero(commit).tolist() == [7, 8, 9]  # floor(10 cos(pi / 4)) stay.
