"""A tiny TransInpaint on the photos that scikit-image installs. No download."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config() -> ConfigDict:
  config = defaults.transinpaint()
  defaults.at_scale(config, "small")
  config.update(steps=300, batch_size=8, log_every=50, checkpoint_every=300)
  config.data.update(name="skimage", masks="mixed", scale=(0.15, 1.0))
  config.model.ct.update(colours=128, width=48, depth=2, heads=2)
  config.model.sampling.top_k = 4
  config.model.tenet.update(backbone_width=8, backbone_depth=1, widths=(8, 16))
  config.generator.prior_neighbours = 3
  config.generator.weights.update(perceptual=0.0, style=0.0, adversarial=0.0)
  config.generator.pixel_phase = 0.0
  config.eval.masks = ("ratio-10-20",)
  return config
