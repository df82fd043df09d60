"""What every generator returns."""

from typing import NamedTuple

from jax import Array


class Prediction(NamedTuple):
  """A generator maps (masked image, hole, enlarged prior or None) to this.

  Attributes:
    image: the whole picture in [-1, 1], before known pixels are pasted back.
    coarse: the backbone's picture, x_CT in TransInpaint.
    latent: the features between TENet's encoder and decoder.
    edges: edge logits at each supervised scale, the full size last.
    segmentation: class logits, likewise.
  """

  image: Array
  coarse: Array | None = None
  latent: Array | None = None
  edges: tuple[Array, ...] = ()
  segmentation: tuple[Array, ...] = ()
