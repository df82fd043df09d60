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

  def __init__(
    self, batches: grain.MapDataset, processes: int, skipped: dict[str, str]
  ):
    self._iterator, self._skipped = workers.prefetch(batches, processes), skipped

  def __next__(self) -> Batch:
    batch = next(self._iterator)
    for path, message in batch.pop("skipped"):
      if path not in self._skipped:
        self._skipped[path] = message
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
  layout: str  # of the held-out photos
  rule: str
  chances: np.ndarray | None
  skipped: dict[str, str] = dataclasses.field(default_factory=dict)

  def require_training(self) -> examples.Maker:
    """A data set's validation part alone is enough to evaluate, but not to train."""
    if self.train is None:
      raise errors.InputError(
        f"every photo of data.path is held out ({self.rule}), so none can train"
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
    made = made[: 2**50]  # Grain's endless length overflows in batches of one.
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
      "layout": self.layout,
      "split": self.rule,
      "eval_crop": self.held_out.transform.crop,
      "skipped": sorted(self.skipped.values()),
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

  found = scored = layouts.find(config.name, config.path, config.split)
  train, held_out, rule = found.train, found.held_out, found.rule
  if config.eval_path:
    scored = layouts.read(layouts.as_path(config.eval_path), config.split)
    held_out, rule = scored.held_out or scored.train, "data.eval_path is held out"
  if train and held_out:
    train = holdout.without(train, held_out)
  elif train:
    train, held_out = holdout.split(train, config.holdout)
    rule = f"a share of {config.holdout:g} is held out, chosen by file name"
  assert held_out  # a layout is never empty

  make = functools.partial(_maker, config.name, size, classes)
  held_out = held_out.take(held_out.stable_order())
  scoring = make(held_out, scored.layout, transform.for_evaluation())
  _has_labels(scoring)
  if not train:
    return Data(config, None, scoring, scored.layout, rule, None)
  training = make(train, found.layout, transform)
  if classes and not _has_labels(training):
    raise errors.InputError(
      f"this model trains on segmentation labels, and found none for {train.root}: "
      "put them in labels/ beside images/, named like the photos, or make them with "
      "`inpaint-jax label PHOTO_DIR -o DIR`"
    )
  if held_out.measure:
    copies = holdout.Copies(held_out, held_out.measure(held_out))
    if copies.cover(train):
      rule += "; the training photos are copies of those, so the scores mean nothing"
      errors.report(rule, "warning")
    else:
      training = dataclasses.replace(training, copies=copies)
  chances = None
  if config.balance or config.weights:
    chances = balance.cumulative_chances(train.names, config.balance, config.weights)
  return Data(config, training, scoring, scored.layout, rule, chances)


def _maker(
  name: str,
  size: int,
  classes: int,
  photos: sources.Photos,
  layout: str,
  transform: augment.Augment,
) -> examples.Maker:
  """Classes merge only in a data set's own layout; they swap in its name too."""
  holdout.first_readable(photos, np.arange(len(photos)))
  own = datasets.DATASETS.get(layout)
  named = own or datasets.DATASETS.get(name)
  merge = own.merges.get(classes) if own else None
  mirror = named.mirrors.get(classes) if named else None
  wanted = classes if photos.labelled else 0
  return examples.Maker(photos, transform, size, wanted, merge, mirror)


def _has_labels(maker: examples.Maker) -> bool:
  """Makes a few examples, so that wrong labels show before any long work."""
  photos, found = maker.photos, False
  if not maker.classes:
    return False
  if photos.lacking is not None:
    lacks = np.isin(photos.names, photos.lacking)
    if lacks.any():
      errors.report(
        f"{lacks.sum()} of {len(photos)} photos in {photos.root} lack a label, such as "
        f"{photos.name(int(lacks.argmax()))}; their segmentation is ignored",
        "warning",
      )
    maker = dataclasses.replace(maker, photos=photos.take(~lacks))
  for index in maker.photos.spread(min(_LABELS_CHECKED, len(maker.photos))):
    with contextlib.suppress(sources.Unreadable):
      label = maker.crop(index, np.random.default_rng(0))["label"]
      found |= bool((label != labels.IGNORE).any())
  return found
