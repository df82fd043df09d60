"""MMT on Outdoor Scenes."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.mmt()
  config.data.name = "ost"
  config.model.mmt.classes = 9
  config.generator.canny_sigma = 1.5  # The release has 3, at about twice the size.
  config.eval.paper = "mmt/ost"
  return defaults.at_scale(config, scale)
