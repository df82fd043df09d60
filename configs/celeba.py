"""TransInpaint on CelebA-HQ."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.transinpaint()
  config.data.update(name="celeba_hq", crop="center")
  config.eval.update(count=0, paper="transinpaint/celeba")
  return defaults.at_scale(config, scale)
