"""Checks of a config that need no data, made before any long work."""

import jax
from ml_collections import ConfigDict

from inpaint_jax.errors import check_choice, require
from inpaint_jax.frozen import vgg
from inpaint_jax.model import Model
from inpaint_jax.nets.critics import CRITICS
from inpaint_jax.training import objectives

_POSITIVE = (
  "steps",
  "batch_size",
  "log_every",
  "checkpoint_every",
  "keep_checkpoints",
  "max_skipped",
  "accumulate",
  "generator.prior_neighbours",
  "generator.canny_sigma",
  "critic.width",
)
_COUNTS = ("seed", "eval_every", "prior.steps", "generator.steps", "generator.crop")
_SHARES = (
  "prior.average",
  "generator.average",
  "generator.pixel_phase",
  "generator.frozen_phase",
)


def check(config: ConfigDict, model: Model) -> None:
  for name in _POSITIVE:
    require(config[name] > 0, f"{name} is {config[name]}, but must be above 0")
  for name in _COUNTS:
    require(0 <= config[name] < 2**31, f"{name} is {config[name]}, not in 0..2^31-1")
  for name in _SHARES:
    require(0 <= config[name] <= 1, f"{name} is {config[name]}, not from 0 to 1")

  devices, parts = jax.device_count(), config.accumulate
  for size in (config.batch_size, config.prior.batch_size, config.generator.batch_size):
    require(
      size >= 0 and size % (devices * parts) == 0,
      f"batch_size {size} does not divide over {devices} devices"
      + (f" in {parts} accumulated parts" if parts > 1 else "")
      + f": use a multiple of {devices * parts}",
    )

  stage = config.generator
  check_choice("critic.network", config.critic.network, CRITICS)
  check_choice("critic.sees", config.critic.sees, ("output", "composite", "edges"))
  check_choice("critic.loss", config.critic.loss, ("log", "linear"))
  for name in stage.weights:
    check_choice("a key of generator.weights", name, [*objectives.TERMS, "adversarial"])
  for name in (*stage.vgg.perceptual, *stage.vgg.style):
    check_choice("a layer of generator.vgg", name, vgg.LAYERS)
  for name in stage.vgg.pictures:
    check_choice("a picture of generator.vgg", name, ("output", "composite"))
  if stage.crop:
    model.generator.check(stage.crop)
