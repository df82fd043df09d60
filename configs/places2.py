"""TransInpaint on Places2."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.transinpaint()
  config.data.name = "places2"
  config.eval.update(count=0, paper="transinpaint/places2")
  return defaults.at_scale(config, scale)
