"""The starter model's recipe: a narrow MMT for any folder of photos."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config() -> ConfigDict:
  config = defaults.mmt()
  config.update(steps=20_000, batch_size=16, checkpoint_every=100)
  config.data.update(
    masks="mixed", scale=(0.7, 1.0), color=0.5, turn=0.15, balance=0.25
  )

  config.model.borrow = 1.5  # The texture that pixel losses do not teach.
  mmt = config.model.mmt
  mmt.update(widths=(16, 48, 64), stem_kernel=3, prefill=True, attention_stages=1)
  mmt.update(depth=4, edge_branch=False, seg_branch=False)

  stage = config.generator
  stage.update(average=0.998, frozen_phase=0.0)
  stage.adam.update(rate=1e-3, warmup=0.02, floor=0.02, clip=1.0)
  stage.adam.update(b1=0.9, b2=0.99, decay=0.1, muon=True)
  stage.weights.update(dict.fromkeys(stage.weights, 0.0))
  stage.weights.update(hole=1.0, log_error=0.05)
  config.eval.metrics = ("psnr", "ssim", "l1", "lpips")
  return config
