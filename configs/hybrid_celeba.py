"""The CT's sampled prior feeds MMT's generator, on CelebAMask-HQ."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.mmt()
  config.model.prior = "ct"
  config.data.update(name="celeba_hq", split="mmt", crop="center")
  config.eval.samples = 4
  return defaults.at_scale(config, scale)
