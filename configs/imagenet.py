"""TransInpaint on ImageNet."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.transinpaint()
  config.data.name = "imagenet"
  config.eval.update(count=1000, paper="transinpaint/imagenet")
  return defaults.at_scale(config, scale)
