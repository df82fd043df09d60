"""The `prior`, `generator` and `critic` sections: how each network is trained."""

from ml_collections import ConfigDict


def _adam(rate: float) -> ConfigDict:
  adam = ConfigDict()
  adam.rate = rate
  adam.b1 = 0.0
  adam.b2 = 0.9
  adam.clip = 0.0  # The largest gradient norm; 0 does not clip.
  adam.warmup = 0.0  # The share of the steps over which the rate rises.
  adam.floor = 1.0  # The share of the rate that a cosine ends on; 1 keeps it constant.
  adam.decay = 0.0  # Of kernels, as in AdamW.
  adam.muon = False  # True updates kernels as Muon does (Jordan et al. 2024).
  return adam


def _stage(rate: float) -> ConfigDict:
  stage = ConfigDict()
  stage.steps = 0  # 0 takes the top-level value.
  stage.batch_size = 0  # Likewise.
  stage.adam = _adam(rate)
  stage.average = 0.0  # The decay of a moving average of the weights; 0 keeps the last.
  return stage


def prior() -> ConfigDict:
  stage = _stage(3e-4)
  stage.adam.update(clip=1.0, warmup=0.001, floor=0.1)  # As in ICT.
  stage.class_weight = 0.1  # Of the missing-class loss, beside eq. 2.
  return stage


def generator() -> ConfigDict:
  """The values are TransInpaint's."""
  stage = _stage(1e-4)
  stage.crop = 0  # The side of training crops, for MMT alone; 0 is `model.size`.
  # The share of the steps, at the start, with no VGG and no critic.
  stage.pixel_phase = 0.0
  # The share, at the end, with batch norm frozen and a tenth of the rates.
  stage.frozen_phase = 0.0
  # In the hole, the true prior's tokens are drawn among this many nearest colours.
  stage.prior_neighbours = 3

  # The terms of training/objectives.py. One whose output the model lacks is left out.
  stage.weights = weights = ConfigDict()
  weights.valid = 1.0
  weights.hole = 1.0
  weights.log_error = 0.0  # In neither paper.
  weights.coarse = 1.0
  weights.commitment = 0.25
  weights.perceptual = 0.1
  weights.style = 250.0
  weights.tv = 0.0
  weights.segmentation = 0.0
  weights.edges = 0.0
  weights.adversarial = 0.1

  stage.vgg = vgg = ConfigDict()
  # The paper's relu3_4 and relu4_4 exist only in VGG-19; these end the same blocks.
  vgg.perceptual = ("relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1")
  vgg.style = ("relu2_2", "relu3_3", "relu4_3", "relu5_2")
  vgg.normalize = True  # With ImageNet's mean and deviation.
  vgg.pictures = ("output",)  # And "composite", which has the known pixels pasted back.

  stage.canny_sigma = 1.0
  stage.balance_edges = True  # False is the plain cross-entropy of MMT's eq. 4.
  return stage


def critic() -> ConfigDict:
  config = ConfigDict()
  config.network = "residual"  # A name in nets/critics.py.
  config.width = 32
  config.sees = "output"  # Or "composite" or "edges".
  config.loss = "log"  # The generator's: -log D, or "linear" for MMT's printed -E[D].
  config.adam = _adam(1e-4)
  return config
