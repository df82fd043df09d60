"""Every config field and its default. Files in `configs/` start from these recipes."""

from ml_collections import ConfigDict

from inpaint_jax.defaults import data, evaluation, model, training
from inpaint_jax.errors import check_choice


def transinpaint() -> ConfigDict:
  config = ConfigDict()
  config.steps = 1_000_000  # Of each stage.
  config.batch_size = 32  # Over all devices of all hosts.
  config.seed = 0
  config.precision = "auto"  # Or "float32" or "bfloat16".
  config.init_from = ""  # A model folder, or "starter". Its architecture is taken too.

  config.log_every = 100
  config.checkpoint_every = 2000  # Each checkpoint also draws a sample grid.
  config.keep_checkpoints = 3
  config.eval_every = 0  # 0 evaluates only at the end.
  config.profile_step = 0  # Captures a profiler trace of five steps from this one.
  config.max_skipped = 20  # This many non-finite steps in a row stop the run.

  config.shard_state = False  # Splits weights and optimiser state over the devices.
  config.accumulate = 1  # Takes each batch in this many parts.
  config.remat = False  # Recomputes activations to save memory.

  config.detr_weights = ""  # Local files, in place of the downloads.
  config.vgg_weights = ""

  config.model = model.get()
  config.data = data.get()
  config.data.masks = "transinpaint"
  config.eval = evaluation.get()
  config.prior = training.prior()
  config.generator = training.generator()
  config.critic = training.critic()
  return config


def mmt() -> ConfigDict:
  """The released recipe, but for the batch (20) and Adam's betas (0.9, 0.999)."""
  config = transinpaint()
  config.steps = 120_000
  config.model.update(prior="none", generator="mmt")
  config.data.masks = "mmt"
  config.eval.masks = ("center", "ratio-10-20", "ratio-30-40", "ratio-50-60")
  config.generator.adam.rate = 2e-4
  config.generator.frozen_phase = 2 / 3
  config.generator.weights.update(
    hole=6.0,
    perceptual=0.05,
    style=120.0,
    tv=0.1,
    segmentation=0.5,
    edges=0.5,
    adversarial=1.0,
  )
  pools = ("pool1", "pool2", "pool3")
  config.generator.vgg.update(
    perceptual=pools, style=pools, normalize=False, pictures=("output", "composite")
  )
  config.critic.update(network="patch", width=64, sees="edges")
  config.critic.adam.rate = 1e-5
  return config


def at_scale(config: ConfigDict, scale: str) -> ConfigDict:
  """`small` cuts a recipe down to what two CPU cores learn within an hour."""
  check_choice("the text after the config's colon", scale, ("", "small"))
  if not scale:
    return config
  config.update(steps=3000, batch_size=16, log_every=50, checkpoint_every=500)
  config.model.size = 64
  config.model.ct.update(grid=16, width=96, depth=4, heads=4, instance_tokens="none")
  config.model.tenet.update(
    backbone_width=16, backbone_depth=3, widths=(16, 32, 64, 64), token_grid=8
  )
  config.model.mmt.update(widths=(24, 48, 96), stem_kernel=3, depth=4)
  config.data.color = 0.3
  config.eval.update(count=200, masks=config.eval.masks[:1])
  config.eval.metrics = ("psnr", "ssim", "l1")
  config.prior.adam.update(rate=2e-3, b1=0.9, b2=0.95, warmup=0.03)
  config.generator.adam.update(rate=2e-3, b1=0.9, b2=0.99, warmup=0.03, floor=0.05)
  config.generator.update(pixel_phase=0.85, frozen_phase=0.0, prior_neighbours=12)
  shallow = ("relu1_2", "relu2_2")
  config.generator.vgg.update(perceptual=shallow, style=shallow, pictures=("output",))
  config.generator.weights.style /= 10  # These layers' Gram matrices are far larger.
  config.critic.width //= 4
  return config
