"""`config.data` to batches, through Grain.

A batch is a function of the seed and its step, so resuming needs no saved state and
the numbers of hosts and workers change nothing.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import grain
import ml_collections
import numpy as np

from inpaint_jax import errors, masks
from inpaint_jax.data import (
  augment,
  balance,
  datasets,
  examples,
  holdout,
  labels,
  layouts,
  sources,
  workers,
)

Batch = dict[str, np.ndarray]

_LABELS_CHECKED = 16  # at the start; the rest are checked as they are read


class Batches(Iterator[Batch]):
  """Prefetched batches. Names each unreadable photo once, and adds it to `skipped`."""

  def __init__(self, batches: grain.MapDataset, processes: int, skipped: set[str]):
    self._iterator, self._skipped = workers.prefetch(batches, processes), skipped

  def __next__(self) -> Batch:
    batch = next(self._iterator)
    for message in batch.pop("skipped"):
      if message not in self._skipped:
        self._skipped.add(message)
        errors.report(f"skipped {message} ({len(self._skipped)} so far)", "warning")
    return batch

  def close(self) -> None:
    self._iterator.close()


@dataclasses.dataclass(frozen=True)
class Data:
  """Training and held-out examples. `load` makes it."""

  config: ml_collections.ConfigDict
  train: examples.Maker | None
  held_out: examples.Maker  # in a fixed shuffled order, so any first few are a sample
  rule: str
  chances: np.ndarray | None
  skipped: set[str] = dataclasses.field(default_factory=set)

  def require_training(self) -> examples.Maker:
    """A data set's validation part alone is enough to evaluate, but not to train."""
    if self.train is None:
      raise errors.InputError(
        f"every photo of data.path is held out ({self.rule}), so none is left to train on"
      )
    return self.train

  def train_batches(
    self,
    *,
    batch_size: int,
    seed: int,
    start_step: int = 0,
    size: int | None = None,
    process_index: int = 0,
    process_count: int = 1,
  ) -> Batches:
    """This host's rows of every global batch from `start_step` on, without end.

    `size` gives crops of another side that show things at the same scale.
    """
    if not 0 <= seed < 2**32:
      raise errors.InputError(f"seed must be from 0 to 2**32 - 1, but is {seed}")
    maker = self.require_training()
    if size:
      transform = maker.transform.zoomed(size / maker.size)
      maker = dataclasses.replace(maker, size=size, transform=transform)
    order = grain.MapDataset.range(len(maker.photos)).seed(seed)
    if self.chances is None:
      order = order.shuffle().repeat()
    else:
      order = order.repeat().random_map(functools.partial(_draw, self.chances))
    made = order.random_map(functools.partial(maker.for_training, self.config.masks))
    shares = made.batch(_share(batch_size, process_count), batch_fn=examples.stack)
    mine = shares[start_step * process_count + process_index :: process_count]
    return Batches(mine, workers.count(self.config.workers), self.skipped)

  def eval_batches(
    self,
    *,
    protocol: str,
    count: int,
    batch_size: int,
    seed: int,
    process_index: int = 0,
    process_count: int = 1,
  ) -> Batches:
    """This host's rows of the first `count` held-out examples (0: all), padded."""
    masks.check(protocol, self.held_out.size)
    photos = self.held_out.photos
    photos = photos.take(np.arange(min(count or len(photos), len(photos))))
    maker = dataclasses.replace(self.held_out, photos=photos)
    padded = grain.MapDataset.range(-(-len(photos) // batch_size) * batch_size)
    made = padded.map(functools.partial(maker.for_evaluation, protocol, seed))
    shares = made.batch(_share(batch_size, process_count), batch_fn=examples.stack)
    # Starting processes takes as long as reading a few thousand photos.
    processes = workers.count(self.config.workers) if len(photos) > 4000 else 0
    return Batches(shares[process_index::process_count], processes, self.skipped)

  def describe(self) -> dict[str, Any]:
    """For reports. `skipped` lists the unreadable photos this host has met."""
    return {
      "name": self.config.name,
      "path": self.config.path,
      "eval_path": self.config.eval_path,
      "train_count": len(self.train.photos) if self.train else 0,
      "eval_count": len(self.held_out.photos),
      "split": self.rule,
      "eval_crop": self.held_out.transform.crop,
      "skipped": sorted(self.skipped),
    }


def _draw(chances: np.ndarray, _: int, rng: np.random.Generator) -> int:
  return int(np.searchsorted(chances, rng.random(), side="right"))


def _share(batch_size: int, process_count: int) -> int:
  if batch_size < 1 or batch_size % process_count:
    raise errors.InputError(
      f"batch_size {batch_size} is not a positive multiple of {process_count} processes"
    )
  return batch_size // process_count


def load(config: ml_collections.ConfigDict, *, size: int, classes: int) -> Data:
  """Lists the photos and checks all that is cheap. With `classes` at 0, no labels."""
  for field in ("holdout", "turn", "color", "balance"):
    if not 0 <= config[field] <= 1:
      raise errors.InputError(f"data.{field} is {config[field]}, not from 0 to 1")
  if not 0 <= classes <= labels.IGNORE:
    raise errors.InputError(f"model.mmt.classes is {classes}, not from 0 to 255")
  transform = augment.Augment(
    config.crop, tuple(config.scale), config.flip, config.turn, config.color
  )
  masks.check(config.masks, size)

  found = layouts.find(config.name, config.path, config.split)
  train, scored = found.train, found
  if config.eval_path:
    scored = layouts.read(layouts.as_path(config.eval_path), config.split)
    held_out, rule = scored.held_out or scored.train, "data.eval_path is held out"
  else:
    held_out, rule = found.held_out, found.rule
  if train and held_out:
    train = holdout.without(train, held_out)
  elif train:
    train, held_out = holdout.split(train, config.holdout)
    rule = f"a share of {config.holdout:g} is held out, chosen by file name"
  assert held_out  # a layout is never empty

  def maker(
    photos: sources.Photos, layout: str, how: augment.Augment
  ) -> examples.Maker:
    holdout.first_readable(photos, np.arange(len(photos)))
    own = datasets.DATASETS.get(layout)
    named = own or datasets.DATASETS.get(config.name)
    merge = own.merges.get(classes) if own else None
    mirror = named.mirrors.get(classes) if named else None
    wanted = classes if photos.labelled else 0
    return examples.Maker(photos, how, size, wanted, merge, mirror)

  held_out = held_out.take(held_out.stable_order())
  scoring = maker(held_out, scored.layout, transform.for_evaluation())
  if not train:
    return Data(config, None, scoring, rule, None)
  training = maker(train, found.layout, transform)
  if classes:
    _check_labels(training)
  chances = None
  if config.balance or config.weights:
    chances = balance.cumulative_chances(train.names, config.balance, config.weights)
  return Data(config, training, scoring, rule, chances)


def _check_labels(maker: examples.Maker) -> None:
  """Makes a few examples, so that missing or wrong labels show before training."""
  photos, found = maker.photos, False
  for index in np.unique(np.linspace(0, len(photos) - 1, _LABELS_CHECKED, dtype=int)):
    with contextlib.suppress(sources.Unreadable):
      label = maker.crop(index, np.random.default_rng(0)).get("label")
      found |= label is not None and bool((label != labels.IGNORE).any())
  if not found:
    raise errors.InputError(
      f"this model trains on segmentation labels, and {photos.root} has none: put them "
      "in labels/ beside images/, named like the photos, or make them with "
      "`inpaint-jax label PHOTO_DIR -o DIR`"
    )
