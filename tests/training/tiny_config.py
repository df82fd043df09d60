"""`--config=tiny_config.py:NAME` is the shipped config NAME, tiny and without VGG."""

import runpy
from pathlib import Path


def get_config(name="mmt_celeba"):
  config = runpy.run_path(Path(__file__).parent.parent / "toys.py")["tiny"](name)
  config.data.update(name="folder", split="official")
  config.generator.weights.update(perceptual=0.0, style=0.0)
  config.generator.pixel_phase = 0.0
  config.eval.paper = ""
  return config
