"""MMT on CelebAMask-HQ."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config(scale: str = "") -> ConfigDict:
  config = defaults.mmt()
  config.data.update(name="celeba_hq", split="mmt", crop="center")
  config.model.mmt.classes = 19  # 15 merges left with right, as the release does.
  config.eval.paper = "mmt/celeba"
  return defaults.at_scale(config, scale)
