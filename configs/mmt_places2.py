"""MMT on Places2, model-labelled by `inpaint-jax label`."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.mmt()
  config.data.name = "places2"
  config.model.mmt.classes = 21  # PASCAL VOC, as the default segmenter labels.
  return defaults.at_scale(config, scale)
