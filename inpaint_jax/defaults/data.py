"""`config.data`: where the photos are, and how training examples are made of them."""

import ml_collections


def get() -> ml_collections.ConfigDict:
  data = ml_collections.ConfigDict()

  # "folder", "skimage", or a key of `data.datasets.DATASETS`. It gives the default
  # path and the labels that a flip swaps; the layout is read from the folder itself.
  data.name = "folder"
  data.path = ""  # empty: ~/datasets/<name>
  data.eval_path = ""  # empty: the split in `path`, or else a stable share of it
  data.holdout = 0.05  # that share
  data.split = "official"  # CelebAMask-HQ also has "mmt": the last 1,000 held out

  data.masks = "mixed"  # for training: a protocol of `masks.py` or a folder of masks

  # "center" or "random": the largest square, there or anywhere. "squash": the whole
  # photo, made square. Evaluation takes the centre unless this is "squash".
  data.crop = "random"
  data.scale = (1.0, 1.0)  # range of a training crop's side, as a share of that square
  data.flip = True  # mirror half of the examples
  data.turn = 0.0  # chance of one, two or three quarter turns
  data.color = 0.0  # 0 to 1: jitter of brightness, contrast, saturation and hue

  # A source is a folder directly under the training photos.
  data.balance = 0.0  # 0: every photo is equally likely; 1: every source is
  data.weights = ""  # factors on top of that, such as "flowers=0.3,scans=2"

  data.workers = -1  # loading processes; 0 uses threads; -1 chooses by the machine
  return data
