"""The `model` section: everything that a model folder records."""

from ml_collections import ConfigDict


def get() -> ConfigDict:
  model = ConfigDict()
  model.size = 256  # The side of the square that the model fills.
  model.prior = "ct"  # "ct" or "none".
  model.generator = "tenet"  # "tenet" or "mmt".
  # How strongly a fill borrows texture from the known pixels, for a generator that
  # fills smoothly. It has no part in training, and is in neither paper.
  model.borrow = 0.0

  model.ct = ct = ConfigDict()
  ct.grid = 32  # Cells along a side of the prior.
  ct.colours = 512
  ct.width = 256
  ct.depth = 12
  ct.heads = 8
  ct.spectral_norm = False
  # "classes" (eq. 1), "detr_queries" (table 1, "w/o CT") or "none" (no detector).
  ct.instance_tokens = "classes"
  ct.detector_size = 512  # DETR was trained on larger pictures than the model's.

  model.sampling = sampling = ConfigDict()
  sampling.sampler = "confidence"  # Or "gibbs", the paper's raster order.
  sampling.top_k = 40
  sampling.tokens_per_step = 1  # For "gibbs".
  sampling.passes = 8  # For "confidence"; 1 draws every cell at once.

  model.tenet = tenet = ConfigDict()
  tenet.backbone_width = 64
  tenet.backbone_depth = 8
  tenet.widths = (32, 64, 128, 256, 256)  # From full size down, halving each time.
  tenet.token_grid = 16  # TE pools to this many tokens along a side.
  tenet.refiner = "tenet"  # "plain" is table 1's "w/o TENet".
  tenet.fusion = "fsm"  # "conv" is table 1's "w/o FSM".

  model.mmt = mmt = ConfigDict()
  mmt.widths = (64, 128, 256)  # At a half, a quarter and an eighth of the size.
  mmt.stem_kernel = 7
  mmt.mask_input = True  # The release has none, and takes black pixels for holes.
  mmt.prefill = False  # True corrects a smooth first guess. Not in the paper.
  mmt.bottleneck = "acb"  # A name in nets/bottlenecks.py (table 5).
  mmt.depth = 8
  mmt.edge_branch = True  # Table 3.
  mmt.seg_branch = True
  mmt.classes = 19
  mmt.guidance = "feature"  # "pred" guides with predicted maps (table 4).
  mmt.fusion = "adn"  # A name in nets/fusions.py (table 4).
  mmt.fuse_first = False  # True fuses before q, k and v, as the paper prints it.
  mmt.attention_stages = 3  # How many decoder stages attend, coarsest first.
  return model
