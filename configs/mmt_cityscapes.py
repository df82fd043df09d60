"""MMT on Cityscapes."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.mmt()
  config.data.update(name="cityscapes", crop="squash", scale=(0.5, 1.0))
  config.model.mmt.classes = 20
  config.eval.masks = ("center-96", *config.eval.masks[1:])
  config.eval.paper = "mmt/cityscapes"
  return defaults.at_scale(config, scale)
