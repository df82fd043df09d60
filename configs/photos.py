"""The starter model's recipe: a narrow MMT for any folder of photos."""

from ml_collections import ConfigDict

from inpaint_jax import defaults


def get_config() -> ConfigDict:
  config = defaults.mmt()
  config.update(steps=20_000, batch_size=32)
  config.data.update(
    masks="mixed", scale=(0.7, 1.0), color=0.5, turn=0.15, balance=0.25
  )
  config.model.mmt.update(
    widths=(16, 48, 96),
    stem_kernel=3,
    bottleneck="aot",
    depth=6,
    edge_branch=False,
    seg_branch=False,
    attention_stages=1,
  )
  config.generator.update(average=0.999, pixel_phase=0.5, frozen_phase=0.0)
  config.generator.adam.update(
    rate=2e-3, b1=0.9, b2=0.99, clip=1.0, warmup=0.02, floor=0.02
  )
  config.generator.weights.update(tv=0.0, segmentation=0.0, edges=0.0, adversarial=0.0)
  config.generator.weights.update(perceptual=0.1, style=0.0)
  layers = ("relu1_2", "relu2_2", "relu3_3")
  config.generator.vgg.update(
    perceptual=layers, style=layers, normalize=True, pictures=("composite",)
  )
  config.critic.update(sees="composite", width=32)
  config.critic.adam.rate = 2e-4
  config.eval.metrics = ("psnr", "ssim", "l1", "lpips")
  return config
