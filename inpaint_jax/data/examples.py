"""One photo to one example: its crop, its checked label and its hole."""

import dataclasses
from typing import Any

import numpy as np

from inpaint_jax import errors, masks
from inpaint_jax.data import augment, holdout, labels, sources

# Arrays, and under "skipped" the path and message of each photo passed over.
Example = dict[str, Any]

_ATTEMPTS = 1000


@dataclasses.dataclass(frozen=True)
class Maker:
  """Makes examples of `photos`. With `classes` at 0 they have no label."""

  photos: sources.Photos
  transform: augment.Augment
  size: int
  classes: int
  merge: np.ndarray | None = None
  mirror: np.ndarray | None = None
  copies: holdout.Copies | None = None

  def crop(self, index: int, rng: np.random.Generator) -> Example:
    record = self.photos.read(index, with_label=self.classes > 0)
    if self.copies is not None and record.encoded in self.copies:
      raise sources.Unreadable(f"{record.where}: it is a copy of a held-out photo")
    label = None if record.label is None else self._checked(record.label, record)
    image, label = self.transform(record.pixels, label, self.size, rng, self.mirror)
    return self._example(image, label)

  def for_training(
    self, protocol: str, index: int, rng: np.random.Generator
  ) -> Example:
    """An unreadable photo gives way to a random other, the same on every run."""
    skipped = []
    for _ in range(_ATTEMPTS):
      try:
        example = self.crop(index, rng)
      except sources.Unreadable as error:
        skipped.append((self.photos.where(index), str(error)))
        index = int(rng.integers(len(self.photos)))
      else:
        hole = masks.draw(protocol, self.size, rng)
        return example | {"hole": hole, "skipped": skipped}
    raise errors.InputError(f"the training photos cannot be read ({skipped[-1][1]})")

  def for_evaluation(self, protocol: str, seed: int, index: int) -> Example:
    """Indices past the end and unreadable photos give padding, marked not valid."""
    example = self._example(np.zeros((self.size, self.size, 3), np.uint8), None)
    valid, skipped = False, []
    if index < len(self.photos):
      try:
        example, valid = self.crop(index, np.random.default_rng(0)), True
      except sources.Unreadable as error:
        skipped.append((self.photos.where(index), str(error)))
    hole = masks.numbered(protocol, self.size, seed, index)
    extra = {"index": np.int32(index), "valid": np.bool_(valid), "skipped": skipped}
    return example | {"hole": hole} | extra

  def _example(self, image: np.ndarray, label: np.ndarray | None) -> Example:
    if not self.classes:
      return {"image": image}
    if label is None:
      label = np.full(image.shape[:2], labels.IGNORE, np.uint8)
    return {"image": image, "label": label}

  def _checked(self, label: labels.Label, record: sources.Record) -> labels.Label:
    (rows, columns), (height, width) = label.shape, record.pixels.shape[:2]
    if abs(rows * width - columns * height) > max(rows + columns, height + width):
      raise errors.InputError(
        f"{record.where} is {width}x{height} when upright, but its label has another "
        f"shape, {columns}x{rows}"
      )
    label = label if self.merge is None else self.merge.take(label)
    highest = int((label + np.uint8(1)).max()) - 1  # IGNORE wraps round to the lowest
    if highest >= self.classes:
      raise errors.InputError(
        f"the label of {record.where} has class {highest}, but model.mmt.classes is "
        f"{self.classes}: raise it with --config.model.mmt.classes=N, or mark pixels "
        f"to ignore as {labels.IGNORE}"
      )
    return label


def stack(examples: list[Example]) -> Example:
  arrays = [key for key in examples[0] if key != "skipped"]
  batch: Example = {key: np.stack([e[key] for e in examples]) for key in arrays}
  return batch | {"skipped": [pair for e in examples for pair in e["skipped"]]}
