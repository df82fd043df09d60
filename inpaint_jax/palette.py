"""The visual vocabulary: RGB colours, one token a grid cell."""

import warnings

import jax
import numpy as np
from einops import reduce
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from inpaint_jax import ops

Palette = Float[Array, "colours 3"]


def fit(pixels: np.ndarray, colours: int, seed: int) -> np.ndarray:
  """Seeded k-means on the [n 3] colours of thumbnails."""
  from scipy.cluster.vq import kmeans2
  from sklearn.cluster import kmeans_plusplus

  pixels = np.resize(pixels, (max(len(pixels), colours), 3)).astype(np.float64)
  start, _ = kmeans_plusplus(pixels, colours, random_state=seed)
  with warnings.catch_warnings(action="ignore"):  # Flat photos leave clusters empty.
    return kmeans2(pixels, start, iter=15, minit="matrix")[0].astype(np.float32)


def thumbnail(image: Float[Array, "b h w 3"], grid: int) -> Float[Array, "b cells 3"]:
  return lax.collapse(ops.avg_pool(image, image.shape[1] // grid), 1, 3)


def touched(hole: Bool[Array, "b h w"], grid: int) -> Bool[Array, "b cells"]:
  """Cells with any pixel missing: the rest owe nothing to what the hole hides."""
  return reduce(hole, "b (h i) (w j) -> b (h w)", "any", h=grid, w=grid)


def _nearness(palette: Palette, colours: Float[Array, "*b 3"]) -> Array:
  """Minus half the squared distance to each colour, but for a constant."""
  return ops.einsum("...c,pc->...p", colours, palette) - (palette**2).sum(-1) / 2


def encode(
  palette: Palette, image: Float[Array, "b h w 3"], grid: int
) -> Int[Array, "b cells"]:
  return _nearness(palette, thumbnail(image, grid)).argmax(-1)


def jitter(
  palette: Palette, tokens: Int[Array, "b cells"], neighbours: int, key: Array
) -> Int[Array, "b cells"]:
  """Swaps each token for one of its `neighbours` nearest colours, itself included."""
  neighbours = min(neighbours, len(palette))
  _, nearest = lax.top_k(_nearness(palette, palette), neighbours)
  return nearest[tokens, jax.random.randint(key, tokens.shape, 0, neighbours)]


def decode(
  palette: Palette, tokens: Int[Array, "b cells"], size: int
) -> Float[Array, "b size size 3"]:
  """The tokens' colours, enlarged bilinearly (eq. 3)."""
  grid = round(tokens.shape[1] ** 0.5)
  return ops.resize(palette[tokens].reshape(-1, grid, grid, 3), (size, size))
