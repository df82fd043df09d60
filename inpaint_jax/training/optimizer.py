"""Adam with clipping, decay and a schedule, as an `adam` section of a config says."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from ml_collections import ConfigDict

from inpaint_jax.model import Variables

_NARROWEST = 16  # Muon leaves narrower layers, such as the first and the last, to Adam.


def rate(config: ConfigDict, step: Array, steps: int) -> Array:
  rise = jnp.minimum((step + 1) / max(config.warmup * steps, 1), 1)
  return rise * optax.cosine_decay_schedule(config.rate, steps, config.floor)(step)


def orthogonalized(kernel: Array) -> Array:
  """Levels the singular values, and scales to the size of a typical Adam update."""
  x = kernel.reshape(-1, kernel.shape[-1])
  x = x / (jnp.linalg.norm(x) + 1e-8)
  for _ in range(5):  # Newton-Schulz, with Muon's coefficients.
    gram = x.T @ x
    x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
  return 0.2 * max(x.shape) ** 0.5 * x.reshape(kernel.shape)


def direction(
  config: ConfigDict, grads: Any, state: optax.ScaleByAdamState, params: Variables
) -> tuple[Variables, optax.ScaleByAdamState]:
  """What a step at a rate of 1 subtracts from `params`, and the new state."""
  if config.clip:
    grads, _ = optax.clip_by_global_norm(config.clip).update(grads, optax.EmptyState())
  adam: Any = optax.scale_by_adam(config.b1, config.b2)
  updates, state = adam.update(grads, state)

  def finish(update: Array, grad: Array, momentum: Array, weight: Array) -> Array:
    if weight.ndim < 2:
      return update
    if config.muon and min(weight.shape[-2:]) >= _NARROWEST:
      update = orthogonalized(config.b1 * momentum + (1 - config.b1) * grad)
    return update + config.decay * weight if config.decay else update

  return jax.tree.map(finish, updates, grads, state.mu, params), state
