"""What each stage trains, and on which loss."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from inpaint_jax import instances, losses, palette, pictures
from inpaint_jax.model import Model, Variables
from inpaint_jax.nets.critics import CRITICS
from inpaint_jax.training import objectives

Batch = dict[str, Array]


class Phase(NamedTuple):
  """What changes during a stage. Each value is compiled on its own."""

  pixels_only: bool = False
  frozen: bool = False  # Batch norm is frozen, and the rates are a tenth.


class Aux(NamedTuple):
  metrics: dict[str, Array]
  stats: Variables  # The network's new running statistics.
  judged: tuple[Array, Array] | None = None  # Real and fake, for the critic.


@dataclasses.dataclass(frozen=True)
class Task:
  """`loss` takes variables by network, frozen weights, a batch, a key and a phase."""

  role: str  # The network it trains: "prior" or "generator".
  steps: int
  batch_size: int
  size: int
  average: float
  adams: dict[str, ConfigDict]  # By network.
  loss: Callable[[Variables, Variables, Batch, Array, Phase], tuple[Array, Aux]]
  phase: Callable[[int], Phase] = lambda step: Phase()
  critic: nn.Module | None = None
  critic_channels: int = 3


def _task(role: str, config: ConfigDict, **fields: Any) -> Task:
  stage = config[role]
  steps, batch_size = stage.steps or config.steps, stage.batch_size or config.batch_size
  return Task(role, steps, batch_size, average=stage.average, **fields)


def prior_task(model: Model, config: ConfigDict) -> Task:
  assert model.prior
  ct = model.prior

  def loss(
    variables: Variables, frozen: Variables, batch: Batch, key: Array, phase: Phase
  ) -> tuple[Array, Aux]:
    image, hole = pictures.from_uint8(batch["image"]), batch["hole"]
    share_key, cell_key, class_key = jax.random.split(key, 3)
    tokens = palette.encode(frozen["palette"], image, ct.grid)
    # Half the examples have part of the hole revealed, as sampling will meet them.
    revealed = jax.random.uniform(share_key, (len(image), 1), minval=-1)
    unknown = palette.touched(hole, ct.grid)
    unknown &= jax.random.uniform(cell_key, unknown.shape) >= revealed
    context = model.context(frozen, image, hole)
    if context is not None:  # Half are told the missing class; half must guess it.
      target = instances.hidden_class(model.detect(frozen, image), hole)
      told = jax.random.bernoulli(class_key, shape=target.shape)
      given = jnp.where(told, target, context.missing_class)
      context = context._replace(missing_class=given)
    logits: Any
    logits, stats = ct.apply(
      variables["prior"], tokens, unknown, context, mutable=["spectral"]
    )
    metrics = {"tokens": losses.cross_entropy(logits[0], tokens, unknown)}
    if context is not None:
      metrics["class"] = losses.cross_entropy(logits[1], target, ~told)
    total = metrics["tokens"] + config.prior.class_weight * metrics.get("class", 0)
    return total, Aux(metrics, dict(stats))

  adams = {"prior": config.prior.adam}
  return _task("prior", config, size=model.size, adams=adams, loss=loss)


def generator_task(model: Model, config: ConfigDict) -> Task:
  stage, on_edges = config.generator, config.critic.sees == "edges"
  steps = stage.steps or config.steps
  adams, critic = {"generator": stage.adam}, None
  visible = not on_edges or getattr(model.generator, "edge_branch", False)
  if stage.weights.adversarial and visible:
    adams["critic"] = config.critic.adam
    critic = CRITICS[config.critic.network](config.critic.width)

  def true_prior(colours: Array, image: Array, hole: Array, key: Array) -> Array:
    """A sampled prior need not match the photo, so the generator trains on its own."""
    assert model.prior
    tokens = palette.encode(colours, image, model.prior.grid)
    noisy = palette.jitter(colours, tokens, stage.prior_neighbours, key)
    tokens = jnp.where(palette.touched(hole, model.prior.grid), noisy, tokens)
    return palette.decode(colours, tokens, model.size)

  def judged(scene: objectives.Scene) -> tuple[Array, Array]:
    if on_edges:
      real, fake = scene.edges[..., None], nn.sigmoid(scene.prediction.edges[-1])
    else:
      real, fake = 2 * scene.truth - 1, 2 * getattr(scene, config.critic.sees) - 1
    return real.astype(model.dtype), fake.astype(model.dtype)

  def loss(
    variables: Variables, frozen: Variables, batch: Batch, key: Array, phase: Phase
  ) -> tuple[Array, Aux]:
    image, hole = pictures.from_uint8(batch["image"]), batch["hole"]
    prior = true_prior(frozen["palette"], image, hole, key) if model.prior else None
    mutable = ["spectral"] if phase.frozen else ["spectral", "batch_stats"]
    own = variables["generator"]
    prediction, stats = model.generate(own, image, hole, prior, mutable=mutable)

    def true_latent() -> Array:
      arguments = image.astype(model.dtype), hole, None
      encoded: Any = model.generator.apply(own, *arguments, encode_only=True)
      return encoded.latent

    scene = objectives.Scene(
      config=stage,
      prediction=prediction,
      truth=image / 2 + 0.5,
      hole=hole[..., None],
      label=batch.get("label"),
      true_latent=true_latent,
      vgg_weights=frozen.get("vgg"),
      dtype=model.dtype,
    )
    left_out = objectives.NEED_VGG if phase.pixels_only else ()
    wanted = [n for n in objectives.TERMS if stage.weights.get(n) and n not in left_out]
    terms = {name: objectives.TERMS[name](scene) for name in wanted}
    metrics = {name: value for name, value in terms.items() if value is not None}
    pair = judged(scene) if critic and not phase.pixels_only else None
    if critic and pair:
      verdict: Any = critic.apply(variables["critic"], pair[1])
      metrics["adversarial"] = losses.adversarial(verdict, config.critic.loss)
    total = jnp.array([stage.weights[name] * x for name, x in metrics.items()]).sum()
    return total, Aux(metrics, dict(stats), pair)

  def phase(step: int) -> Phase:
    return Phase(
      pixels_only=step < round(stage.pixel_phase * steps),
      frozen=step >= max(round((1 - stage.frozen_phase) * steps), 1),
    )

  return _task(
    "generator",
    config,
    size=stage.crop or model.size,
    adams=adams,
    loss=loss,
    phase=phase,
    critic=critic,
    critic_channels=1 if on_edges else 3,
  )


def tasks(model: Model, config: ConfigDict) -> list[Task]:
  """One for each of `stage_names`."""
  first = [prior_task(model, config)] if model.prior else []
  return [*first, generator_task(model, config)]
