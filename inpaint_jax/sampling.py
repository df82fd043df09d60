"""Top-k sampling of the unknown cells of a token grid, in one compiled loop."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Int, Key

from inpaint_jax.errors import check_choice, require

# (tokens, unknown, cells or None for all) -> logits at those cells.
Logits = Callable[[Array, Array, Array | None], Array]


@dataclasses.dataclass(frozen=True)
class Sampler:
  """The fields are described in `defaults/model.py`."""

  sampler: str
  top_k: int
  tokens_per_step: int
  passes: int

  def __post_init__(self) -> None:
    check_choice("the sampler", self.sampler, ("gibbs", "confidence"))
    for name in ("top_k", "tokens_per_step", "passes"):
      require(
        getattr(self, name) >= 1, f"{name} is {getattr(self, name)}, not 1 or more"
      )

  def draw(self, logits: Array, key: Array) -> tuple[Array, Array]:
    """A token for each row of one picture's logits, and its log-probability."""
    top, tokens = lax.top_k(logits, min(self.top_k, logits.shape[-1]))
    pick = jax.random.categorical(key, top)[:, None]
    drawn = tokens, jax.nn.log_softmax(top)
    token, confidence = (jnp.take_along_axis(x, pick, -1)[:, 0] for x in drawn)
    return token, confidence

  def most_confident(
    self, confidence: Array, unknown: Array, total: Array, done: Array, key: Array
  ) -> Array:
    """The cells that a pass commits, on MaskGIT's schedule (Chang et al. 2022)."""
    noisy = confidence + (1 - done) * jax.random.gumbel(key, confidence.shape)
    rank = jnp.where(unknown, -noisy, jnp.inf).argsort().argsort()
    stay = jnp.floor(total * jnp.cos(jnp.pi / 2 * done)).clip(0)
    return unknown & (rank < jnp.maximum(unknown.sum() - stay, 1))

  def __call__(
    self,
    logits: Logits,
    tokens: Int[Array, "b n"],
    hole: Bool[Array, "b n"],
    keys: Key[Array, " b"],
  ) -> Int[Array, "b n"]:
    """Draws every cell of `hole` once, each picture from its own key."""
    (b, n), gibbs = tokens.shape, self.sampler == "gibbs"
    block = min(self.tokens_per_step, n)
    raster = jnp.argsort(~hole, stable=True)
    rows, everywhere = jnp.arange(b)[:, None], jnp.broadcast_to(jnp.arange(n), (b, n))

    def advance(tokens: Array, unknown: Array, step: Array) -> tuple[Array, Array]:
      draw_keys, order_keys = jax.vmap(
        lambda key: jax.random.split(jax.random.fold_in(key, step)), out_axes=1
      )(keys)
      cells = (
        lax.dynamic_slice_in_dim(raster, step * block, block, 1) if gibbs else None
      )
      drawn, confidence = jax.vmap(self.draw)(logits(tokens, unknown, cells), draw_keys)
      cells = everywhere if cells is None else cells
      commit = unknown[rows, cells]
      if not gibbs:
        done = jnp.full(b, (step + 1) / self.passes)
        commit = jax.vmap(self.most_confident)(
          confidence, unknown, hole.sum(1), done, order_keys
        )
      return (
        tokens.at[rows, cells].set(jnp.where(commit, drawn, tokens[rows, cells])),
        unknown.at[rows, cells].set(unknown[rows, cells] & ~commit),
      )

    def unless_finished(state: tuple[Array, Array], step: Array) -> tuple[tuple, None]:
      return lax.cond(state[1].any(), advance, lambda *_: state, *state, step), None

    steps = jnp.arange(-(-n // block) if gibbs else self.passes)
    return lax.scan(unless_finished, (tokens, hole), steps)[0][0]
