"""A Hugging Face semantic-segmentation model. PyTorch runs it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from inpaint_jax import errors
from inpaint_jax.data import labels

_SIDE = 512  # a photo is squashed to this square, and its scores are compared there


class Segmenter(NamedTuple):
  classes: list[str]
  label: Callable[[np.ndarray], labels.Label]  # RGB to indices, at the same size


def load(name: str) -> Segmenter:
  try:
    import torch
    import transformers
  except ImportError:
    raise errors.InputError(
      "labelling needs an extra: pip install '.[label]'"
    ) from None
  transformers.logging.disable_progress_bar()
  try:
    model, loading = transformers.AutoModelForSemanticSegmentation.from_pretrained(
      name, trust_remote_code=False, output_loading_info=True
    )
    processor = transformers.AutoImageProcessor.from_pretrained(
      name, trust_remote_code=False
    )
  except (OSError, ValueError) as error:
    cause = str(error).strip().splitlines()[0]
    raise errors.InputError(f"cannot load the segmenter {name}: {cause}") from None
  if loading["missing_keys"]:  # transformers would fill them with random numbers
    raise errors.InputError(f"{name} lacks the weights of a segmentation model")
  classes = [model.config.id2label[index] for index in range(model.config.num_labels)]
  if len(classes) > labels.IGNORE:
    raise errors.InputError(f"{name} has {len(classes)} classes; labels hold up to 255")
  model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

  def label(pixels: np.ndarray) -> labels.Label:
    photo = Image.fromarray(pixels)
    square = photo.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    # A centre crop, DeepLab's default, would shift the labels against the photo.
    inputs = processor(square, do_center_crop=False, return_tensors="pt")
    with torch.inference_mode():
      scores = model(inputs["pixel_values"].to(model.device, model.dtype)).logits
      scores = torch.nn.functional.interpolate(scores, square.size, mode="bilinear")
      best = scores[0].max(0).indices.to("cpu", torch.uint8).numpy()
    return np.asarray(
      Image.fromarray(best).resize(photo.size, Image.Resampling.NEAREST)
    )

  return Segmenter(classes, label)
