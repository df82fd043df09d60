import jax.numpy as jnp
import numpy as np

from inpaint_jax import instances, losses, palette


def test_only_hole_tokens_are_scored_and_each_image_counts_alike():
  logits = jnp.zeros((3, 2, 512)).at[0, 1, 7].set(99.0).at[1, :, 0].set(99.0)
  hole = jnp.array([[True, False], [True, True], [False, False]])
  loss = losses.cross_entropy(logits, jnp.zeros((3, 2), int), hole)
  np.testing.assert_allclose(loss, np.log(512) / 2, rtol=1e-6)


def test_gram_is_scaled_by_the_size_of_the_features():
  features = jnp.array([[[[1.0, 2.0], [3.0, 4.0]]]])
  np.testing.assert_allclose(
    losses.gram(features)[0], np.array([[10, 14], [14, 20]]) / 4
  )


def test_balanced_edges_weigh_each_kind_by_the_others_share():
  logits, edges = jnp.zeros((1, 1, 4)), jnp.array([[[True, False, False, False]]])
  plain, balanced = (losses.edge_entropy(logits, edges, b) for b in (False, True))
  np.testing.assert_allclose([plain, balanced], np.log(2) * np.array([1, 3 / 8]), 1e-6)


def test_adversarial_losses():
  sure = jnp.log(jnp.array([3.0]))  # D = 3/4.
  np.testing.assert_allclose(losses.critic(sure, sure), -np.log(3 / 16), 1e-6)
  np.testing.assert_allclose(losses.adversarial(sure, "log"), -np.log(3 / 4), 1e-6)
  np.testing.assert_allclose(losses.adversarial(sure, "linear"), -3 / 4, 1e-6)


def test_total_variation():
  assert losses.total_variation(jnp.array([[0.0, 1], [2, 3]])[None, ..., None]) == 3


def test_shrinking_the_latent_does_not_satisfy_commitment():
  x = jnp.arange(8.0).reshape(1, 2, 2, 2)
  np.testing.assert_allclose(losses.commitment(-0.5 * x, x), 4, 1e-4)


def test_the_hidden_class_is_the_largest_detection_mostly_in_the_hole():
  hole = jnp.zeros((2, 8, 8), bool).at[0, :, :4].set(True)
  boxes = [
    [0.2, 0.2, 0.2, 0.2],
    [0.3, 0.5, 0.5, 0.5],
    [0.65, 0.5, 0.7, 1],
    [0.25, 0.5, 0.5, 1],
  ]
  found = instances.Instances(
    classes=jnp.array([[1, 2, 3, 4]] * 2),
    boxes=jnp.array([boxes] * 2),
    queries=jnp.zeros((2, 4, 1)),
    kept=jnp.array([[True, True, True, False]] * 2),
  )
  assert instances.hidden_class(found, hole).tolist() == [2, instances.NONE]
  np.testing.assert_allclose(instances.bounding_box(hole)[0], [0.25, 0.5, 0.5, 1])


def test_a_palette_finds_and_returns_a_pictures_colours():
  cells = np.float32(np.random.default_rng(0).uniform(-1, 1, (1, 2, 2, 3)))
  colours = jnp.asarray(palette.fit(cells.reshape(4, 3).repeat(5, 0), 4, seed=0))
  tokens = palette.encode(colours, cells.repeat(3, 1).repeat(3, 2), grid=2)
  np.testing.assert_allclose(palette.decode(colours, tokens, 2), cells, atol=1e-6)
