"""One update of a network and its critic, compiled over the device mesh."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from ml_collections import ConfigDict

from inpaint_jax import losses, runtime, sharding
from inpaint_jax.model import Variables
from inpaint_jax.training import optimizer
from inpaint_jax.training.tasks import Batch, Phase, Task

Metrics = dict[str, Array]


class State(NamedTuple):
  """All that a stage changes. The dictionaries are keyed by network."""

  step: Array
  skipped: Array  # How many steps were not finite.
  params: Variables
  stats: Variables
  adam: dict[str, optax.ScaleByAdamState]
  average: Variables | None  # Of the trained network's params and statistics.


def _variables(params: Variables, stats: Variables) -> Variables:
  return {name: {"params": params[name], **stats[name]} for name in params}


def init_state(task: Task, start: Variables, key: Array) -> State:
  """The state at step 0, from the variables of the network that `task` trains."""
  networks: Variables = {task.role: start}
  if task.critic:
    example = jnp.zeros((1, task.size, task.size, task.critic_channels))
    networks["critic"] = task.critic.init(key, example)
  params = {name: variables["params"] for name, variables in networks.items()}
  stats = {
    name: {kind: x for kind, x in variables.items() if kind != "params"}
    for name, variables in networks.items()
  }
  adam: Any = {name: optax.scale_by_adam().init(p) for name, p in params.items()}
  zero = jnp.zeros((), jnp.int32)
  return State(zero, zero, params, stats, adam, start if task.average else None)


def result(task: Task, state: State) -> Variables:
  """The trained network's variables, as a model folder keeps them."""
  return {task.role: state.average or _variables(state.params, state.stats)[task.role]}


def gradients(
  task: Task,
  params: Variables,
  stats: Variables,
  frozen: Variables,
  batch: Batch,
  key: Array,
  phase: Phase,
) -> tuple[Variables, Variables, Metrics]:
  """Gradients and new statistics of the networks, all from one forward pass."""

  def network_loss(own: Variables) -> Any:
    variables = _variables(params | {task.role: own}, stats)
    return task.loss(variables, frozen, batch, key, phase)

  (loss, aux), own = jax.value_and_grad(network_loss, has_aux=True)(params[task.role])
  grads, metrics = {task.role: own}, {"loss": loss, **aux.metrics}
  new_stats = stats | {task.role: stats[task.role] | aux.stats}
  if task.critic and aux.judged:
    critic, (real, fake) = task.critic, aux.judged

    def critic_loss(own: Variables) -> Any:
      variables = {"params": own, **stats["critic"]}
      on_real, updated = critic.apply(variables, real, mutable=["spectral"])
      on_fake: Any = critic.apply(variables, fake)
      return losses.critic(on_real, on_fake), updated

    differentiate = jax.value_and_grad(critic_loss, has_aux=True)
    (metrics["critic"], new_stats["critic"]), grads["critic"] = differentiate(
      params["critic"]
    )
  return grads, new_stats, metrics


def _accumulated(
  of_part: Any, stats: Variables, batch: Batch, key: Array, parts: int
) -> tuple[Variables, Variables, Metrics]:
  """The mean of `of_part(stats, part, key)` over parts that each span all devices."""
  if parts == 1:
    return of_part(stats, batch, key)
  batches = jax.tree.map(
    lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), batch
  )
  shapes = jax.eval_shape(of_part, stats, jax.tree.map(lambda x: x[0], batches), key)

  def add(carry: tuple[Variables, Variables], inputs: Any) -> Any:
    grads, stats, metrics = of_part(carry[1], *inputs)
    return (jax.tree.map(lambda a, b: a + b / parts, carry[0], grads), stats), metrics

  start = jax.tree.map(jnp.zeros_like, shapes[0]), stats
  (grads, stats), metrics = lax.scan(
    add, start, (batches, jax.random.split(key, parts))
  )
  return grads, stats, jax.tree.map(jnp.mean, metrics)


def _update(
  task: Task, state: State, grads: Variables, stats: Variables, phase: Phase
) -> State:
  params, adams = dict(state.params), dict(state.adam)
  for name, grad in grads.items():
    config = task.adams[name]
    direction, adams[name] = optimizer.direction(
      config, grad, adams[name], params[name]
    )
    size = optimizer.rate(config, state.step, task.steps) * (0.1 if phase.frozen else 1)
    params[name] = optax.tree.add_scale(params[name], -size, direction)
  average: Any = state.average
  if average:
    decay = jnp.minimum(task.average, (1 + state.step) / (10 + state.step))
    current = _variables(params, stats)[task.role]
    average = optax.incremental_update(current, average, 1 - decay)
  return state._replace(params=params, stats=stats, adam=adams, average=average)


def state_shardings(state: State, config: ConfigDict, mesh: Mesh) -> State:
  def place(x: Any) -> NamedSharding:
    return sharding.by_longest_axis(np.shape(x) if config.shard_state else (), mesh)

  return jax.tree.map(place, state)


def compile_step(task: Task, config: ConfigDict, state: State, mesh: Mesh) -> Any:
  """The jitted `(state, frozen, batch, key data, phase) -> (state, metrics)`.

  It consumes the state. A step with any value that is not finite changes nothing.
  """
  whole = NamedSharding(mesh, PartitionSpec())
  split = NamedSharding(mesh, PartitionSpec(sharding.AXIS))

  def train_step(
    state: State, frozen: Variables, batch: Batch, key: Array, phase: Phase
  ) -> tuple[State, Metrics]:
    params = lax.with_sharding_constraint(state.params, whole)

    def of_part(stats: Variables, part: Batch, key: Array) -> Any:
      part = lax.with_sharding_constraint(part, split)
      return gradients(task, params, stats, frozen, part, key, phase)

    key = jax.random.fold_in(jax.random.wrap_key_data(key), state.step)
    grads, stats, metrics = _accumulated(
      of_part, state.stats, batch, key, config.accumulate
    )
    # Or the weights' layout would spread back into the activations, and reshard them.
    grads = lax.with_sharding_constraint(grads, whole)
    norms = {name: optax.tree.norm(grad) for name, grad in grads.items()}
    metrics["gradient_norm"] = norms[task.role]
    totals = [jnp.sum(x) for x in jax.tree.leaves((metrics, norms, stats))]
    finite = jnp.isfinite(jnp.array(totals)).all()
    updated = _update(task, state, grads, stats, phase)
    state = jax.tree.map(functools.partial(jnp.where, finite), updated, state)
    state = state._replace(step=state.step + 1, skipped=state.skipped + ~finite)
    return state, metrics | {"finite": finite}

  placed = state_shardings(state, config, mesh)
  return runtime.jit(
    train_step,
    in_shardings=(placed, whole, split, whole),
    out_shardings=(placed, whole),
    static_argnums=4,
    donate_argnums=0,
  )
