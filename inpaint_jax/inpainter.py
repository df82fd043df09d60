"""Photo in, photo out, at any size."""

import functools
import numbers
import os
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8, UInt32

from inpaint_jax import hoisting, pictures, storage
from inpaint_jax.errors import InputError
from inpaint_jax.photos import arrays, crops, holes
from inpaint_jax.photos.canvas import Canvas, Sketch, View
from inpaint_jax.photos.files import Photo

if TYPE_CHECKING:
  from inpaint_jax.model import Model

# Samples are filled side by side only while their copies of the photo stay this small.
_PIXELS_AT_ONCE = 32_000_000


class Filled(NamedTuple):
  """One sample, and pictures of the prior, edges or segmentation if asked for."""

  photo: Photo
  extras: dict[str, UInt8[np.ndarray, "h w 3"]]


def fill_views(
  model: "Model",
  variables: Any,
  image: Float[Array, "b s s 3"],
  hole: Bool[Array, "b s s"],
  ids: UInt32[Array, "b 3"],
  extras: bool = False,
) -> tuple[Float[Array, "b s s 3"], dict[str, Array]]:
  """Fills each view once. Its randomness depends on its (seed, sample, crop) alone."""

  def key(row: Array) -> Array:
    return functools.reduce(jax.random.fold_in, row[1:], jax.random.key(row[0]))

  output = model.fill(variables, image, hole, jax.vmap(key)(ids)[:, None], extras)
  return jax.tree.map(lambda x: x[:, 0], (output.image, output.extras))


class Inpainter:
  """Fills the holes of photos with one model.

  ```python
  filled = Inpainter.load()(image, mask, seed=0)
  ```
  """

  def __init__(self, model: "Model", variables: Any, batch_size: int | None = None):
    """Views go to the model `batch_size` at a time; by default 8, or 1 on a CPU."""
    self.model, self.variables = model, jax.device_put(variables)
    self.batch_size = batch_size or (1 if jax.default_backend() == "cpu" else 8)
    self._fill = {
      extras: hoisting.bind(
        functools.partial(fill_views, model, extras=extras), self.variables
      )
      for extras in (False, True)
    }

  @classmethod
  def load(
    cls,
    model: str | os.PathLike[str] | None = None,
    *,
    precision: str = "auto",
    sampler: str | None = None,
    top_k: int | None = None,
  ) -> Self:
    """Loads a model folder, a work directory, `hf://owner/name` or the starter."""
    return cls(
      *storage.load_model(model, precision=precision, sampler=sampler, top_k=top_k)
    )

  def __call__[Picture: arrays.Picture](
    self, image: Picture, mask: arrays.Picture | None = None, **options: Any
  ) -> Picture:
    """One fill, the same kind of thing as `image`. `samples` lists the options."""
    return self.samples(image, mask, 1, **options)[0]

  def samples[Picture: arrays.Picture](
    self,
    image: Picture,
    mask: arrays.Picture | None = None,
    count: int = 4,
    *,
    seed: int = 0,
    invert: bool = False,
    dilate: int = 0,
    alpha_hole: str | None = None,
    whole: bool = False,
  ) -> list[Picture]:
    """Several fills of one hole. They differ if `model.stochastic`.

    Args:
      image: a PIL image, or an array [h, w] or [h, w, channels], alpha last.
      mask: the same; white or True is hole. Without it, transparent pixels are.
      count: how many fills.
      seed: one seed gives one list of pictures.
      invert: black is hole.
      dilate: grows the hole by this many pixels.
      alpha_hole: whether the mask's "opaque" or "transparent" part is the hole.
      whole: shows the model the whole photo, rather than crops around the holes.

    Raises:
      InputError: the picture, the mask or an option cannot be used.
    """
    photo = arrays.to_photo(image, "image")
    hole = holes.find(
      photo,
      None if mask is None else arrays.to_photo(mask, "mask"),
      invert=invert,
      dilate=_whole_number("dilate", dilate, 0),
      alpha_hole=alpha_hole,
      tell=functools.partial(warnings.warn, stacklevel=3),
    )
    fills = self.fill(photo, hole, count, seed=seed, opaque=mask is None, whole=whole)
    return [arrays.like(filled.photo, image) for filled in fills]

  def fill(
    self,
    photo: Photo,
    hole: Bool[np.ndarray, "h w"],
    count: int = 1,
    *,
    seed: int = 0,
    opaque: bool = False,
    whole: bool = False,
    extras: bool = False,
    progress: Callable[[float], object] = lambda share: None,
  ) -> Iterator[Filled]:
    """Yields `count` fills. The command line, the page and `samples` all end here.

    Args:
      photo: never changed.
      hole: the pixels to replace.
      count: how many fills.
      seed: one seed gives one sequence of pictures.
      opaque: the hole was the photo's transparency, which is filled too.
      whole: shows the model the whole photo, rather than crops around the holes.
      extras: also draws what the model predicts on the way.
      progress: called after each pass with the share of the job it did.
    """
    count, seed = _whole_number("count", count, 1), _whole_number("seed", seed, 0)
    waves = crops.plan(hole, self.model.size, whole)
    passes = count * sum(map(len, waves))
    at_once = min(self.batch_size, max(_PIXELS_AT_ONCE // hole.size, 1))
    for first in range(0, count, at_once):
      group = range(first, min(first + at_once, count))
      canvases = {sample: Canvas(photo, hole) for sample in group}
      sketches = {sample: Sketch(photo.shape) for sample in group}
      for batch in self._batches(waves, group):
        views = [
          canvases[sample].view(crop, self.model.size) for sample, _, crop in batch
        ]
        ids = [(seed, sample, number) for sample, number, _ in batch]
        images, predicted = self._run(views, ids, extras)
        for row, (sample, _, crop) in enumerate(batch):
          canvases[sample].paste(crop, views[row], images[row])
          for name, values in predicted.items():
            picture = pictures.extra_picture(name, values[row])
            sketches[sample].paste(name, crop, views[row], picture)
        progress(len(batch) / passes)
      for sample in group:
        yield Filled(canvases.pop(sample).finish(opaque), sketches[sample].pictures)

  def _batches(
    self, waves: list[list[crops.Crop]], samples: range
  ) -> Iterator[list[tuple[int, int, crops.Crop]]]:
    """Lists of (sample, number of the crop, crop), never spanning two waves."""
    done = 0
    for wave in waves:
      jobs = [(s, done + i, crop) for i, crop in enumerate(wave) for s in samples]
      done += len(wave)
      for start in range(0, len(jobs), self.batch_size):
        yield jobs[start : start + self.batch_size]

  def _run(
    self, views: list[View], ids: list[tuple[int, int, int]], extras: bool
  ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Only two shapes are ever compiled: one view, and a full batch."""
    rows = np.arange(1 if len(views) == 1 else self.batch_size) % len(views)
    image = np.stack([views[row].image for row in rows], dtype=np.float32)
    hole = np.stack([views[row].hole for row in rows])
    images, predicted = jax.device_get(
      self._fill[extras](image, hole, np.uint32(ids)[rows])
    )
    if not np.isfinite(images).all():
      raise InputError("the model gave NaN; try --precision float32, or another model")
    return images, predicted


def _whole_number(name: str, value: Any, least: int) -> int:
  if not isinstance(value, numbers.Integral) or not least <= int(value) < 2**32:
    raise InputError(
      f"{name} must be a whole number from {least} to 2^32-1, not {value!r}"
    )
  return int(value)
