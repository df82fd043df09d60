"""What is scored when a run is evaluated (`config.eval`)."""

from ml_collections import ConfigDict


def get() -> ConfigDict:
  config = ConfigDict()
  # Held-out images to score under each mask protocol, if there are that many; 0: all.
  config.count = 1000
  # Protocol names, or folders of mask files.
  config.masks = ("center",)
  # Any of psnr, ssim, l1, lpips, fid, pids, uids. The first three need no weights.
  # mIoU is added when both the model and the held-out data have labels.
  config.metrics = ("psnr", "ssim", "l1", "lpips", "fid")
  # Fills of each image. The first is scored; more add diversity and psnr_of_mean.
  config.samples = 1
  # The published figures to print alongside, such as "mmt/celeba".
  config.paper = ""
  # Local files, published or converted, in place of the downloads.
  config.vgg_weights = ""
  config.lpips_weights = ""
  config.inception_weights = ""
  return config
