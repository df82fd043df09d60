"""Scores a folder of filled pictures, from any model, against a folder of truths."""

import collections
import concurrent.futures
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import tqdm

from inpaint_jax import runtime, sharding
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import figures, report
from inpaint_jax.evaluation.scorer import Scorer
from inpaint_jax.evaluation.tally import Tally
from inpaint_jax.photos import files, holes, pairs

_PIXELS_PER_DEVICE = 8 * 256 * 256


@dataclasses.dataclass(frozen=True)
class Folders:
  """What to score.

  Attributes:
    invert: black is hole in the masks.
    composite: put the truth back outside the hole before scoring.
    skip: files that are not input, such as an earlier report's pictures.
  """

  truth: Path
  filled: Path
  masks: Path | None = None
  invert: bool = False
  composite: bool = False
  skip: tuple[Path, ...] = ()


class _Case(NamedTuple):
  truth: Path
  filled: Path
  mask: Path | None
  mask_type: str | None


class _Loaded(NamedTuple):
  truth: np.ndarray
  filled: np.ndarray
  hole: np.ndarray | None
  mask_type: str | None
  changed_outside: bool


def score(
  folders: Folders, scorer: Scorer, tell: Callable[[str], None], batch_size: int = 0
) -> tuple[report.Report, list[figures.Example]]:
  """The report and its example rows. `tell` hears of each file that is left out."""
  cases, faults = _match(folders)
  for fault in faults:
    tell(fault)

  def readable() -> Iterator[_Loaded]:
    results = _ahead(lambda case: _load(case, folders, scorer), cases)
    for result in tqdm.tqdm(results, total=len(cases), leave=False, disable=None):
      try:
        yield result.result()
      except InputError as error:
        faults.append(str(error))
        tell(faults[-1])

  totals = Tally(scorer.names)
  examples: list[figures.Example] = []
  count = changed_outside = 0
  sizes: set[tuple[int, ...]] = set()
  for batch, arrays in _batches(readable(), scorer, batch_size):
    scores = sharding.to_host(scorer(sharding.global_batch(arrays)))
    for i, row in enumerate(batch):
      ratio = None if row.hole is None else np.count_nonzero(row.hole) / row.hole.size
      totals.add(scores, i, row.mask_type, ratio)
      changed_outside += row.changed_outside
      if len(examples) * len(cases) <= count * figures.EXAMPLES:  # Evenly spread.
        examples.append(figures.example(row.truth, row.filled[None], row.hole))
      count += 1
      sizes.add(row.truth.shape[:2])
  if not count:
    raise InputError(
      f"no picture in {folders.filled} could be scored against {folders.truth}"
    )

  protocol = {
    "truth": str(folders.truth),
    "filled": str(folders.filled),
    "masks": folders.masks and str(folders.masks),
    "size": "{1}x{0}".format(*sizes.pop()) if len(sizes) == 1 else "mixed",
    "inverted_masks": folders.invert,
    "composited": folders.composite,
    "changed_outside_hole": changed_outside if folders.masks else None,
  }
  return report.build(totals, scorer, protocol) | {"left_out": faults}, examples


def _match(folders: Folders) -> tuple[list[_Case], list[str]]:
  """Gives each filled picture its truth and its mask, and names every other file."""
  if folders.masks and not folders.masks.exists():
    raise InputError(f"{folders.masks}: no such file or folder")
  given = [path for path in (folders.truth, folders.filled, folders.masks) if path]
  truths, fills = (pairs.index(folder, [*given, *folders.skip]) for folder in given[:2])
  # LaMa's test sets keep each mask beside its photo.
  beside = {
    name: truths.pop(name)
    for name in [name for name in truths if name != pairs.photo_name(name) in truths]
  }
  masks = None
  if folders.masks and folders.masks.is_dir():
    shared = folders.masks.samefile(folders.truth)
    masks = beside if shared else pairs.index(folders.masks, [*given, *folders.skip])
  fills_of = pairs.by_photo(truths, fills)
  masks_of = pairs.by_photo(truths, masks or {})

  # A subfolder names a mask type.
  default_kind = folders.masks.resolve().name if folders.masks else None
  cases, faults = [], []
  for photo, truth in truths.items():
    if photo not in fills_of:
      faults.append(f"{truth[0]}: no picture of that name in {folders.filled}")
    for name, filled in fills_of.get(photo, {}).items():
      del fills[name]
      mask = [folders.masks] if masks is None else _mask(name, masks_of.get(photo, {}))
      if clash := next((same for same in (truth, filled, mask) if len(same) > 1), None):
        faults.append(f"{' and '.join(map(str, clash))} share a name; rename one")
      elif not mask:
        faults.append(f"{filled[0]}: no mask of that name in {folders.masks}")
      else:
        kind = name.partition("/")[0] if "/" in name and default_kind else default_kind
        cases.append(_Case(truth[0], filled[0], mask[0], kind))
  faults += [
    f"{path}: no picture of that name in {folders.truth}"
    for paths in fills.values()
    for path in paths
  ]
  return cases, faults


def _mask(name: str, candidates: pairs.Index) -> Sequence[Path | None]:
  """The mask of the fill's own name, or else the photo's only one."""
  if name in candidates or len(candidates) != 1:
    return candidates.get(name, [])
  ((only, paths),) = candidates.items()
  # `photo_mask002` was not filled from `photo_mask001`.
  same = only == pairs.photo_name(name) or name == pairs.photo_name(only)
  return paths if same else []


def _load(case: _Case, folders: Folders, scorer: Scorer) -> _Loaded:
  truth, filled = files.read_rgb(case.truth), files.read_rgb(case.filled)
  height, width = filled.shape[:2]
  try:
    if truth.shape != filled.shape:
      true_size = f"{truth.shape[1]}x{truth.shape[0]}"
      raise InputError(f"it is {width}x{height} px, and {case.truth} {true_size}")
    scorer.check_size(height, width)
  except InputError as error:
    raise InputError(f"{case.filled}: {error}") from None
  if case.mask is None:
    return _Loaded(truth, filled, None, None, False)

  hole = holes.read_hole(case.mask, (height, width)) ^ folders.invert
  differs = truth != filled
  changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
  outside = bool(changed[~hole].any())
  if outside and hole.any() and not changed[hole].any():
    raise InputError(
      f"{case.mask}: {case.filled} changed only outside this mask's hole; "
      "white is hole, and black with --invert"
    )
  if folders.composite:
    filled = np.where(hole[..., None], filled, truth)
  return _Loaded(truth, filled, hole, case.mask_type, outside)


def _ahead(
  load: Callable[[_Case], _Loaded], cases: Iterable[_Case]
) -> Iterator[concurrent.futures.Future[_Loaded]]:
  """Decodes in threads, in order, a bounded way ahead of the scoring."""
  threads = min(runtime.cores(), 8)
  with concurrent.futures.ThreadPoolExecutor(threads) as pool:
    pending: collections.deque[concurrent.futures.Future[_Loaded]] = collections.deque()
    for case in cases:
      pending.append(pool.submit(load, case))
      if len(pending) > 2 * threads:
        yield pending.popleft()
    yield from pending


def _batches(
  rows: Iterable[_Loaded], scorer: Scorer, batch_size: int
) -> Iterator[tuple[list[_Loaded], dict[str, np.ndarray]]]:
  """Runs of pictures that share a frame; by default, fewer the larger they are."""
  devices = jax.device_count()
  most = 1 if jax.default_backend() == "cpu" else 8  # A CPU gains nothing from more.
  runs = itertools.groupby(rows, lambda row: scorer.padded(*row.truth.shape[:2]))
  for frame, run in runs:
    each = min(max(_PIXELS_PER_DEVICE // math.prod(frame), 1), most)
    while batch := list(itertools.islice(run, batch_size or each * devices)):
      # Rounded up to a power of two on each device, as every length is compiled anew.
      length = devices << ((len(batch) - 1) // devices).bit_length()
      truth, filled = np.zeros((2, length, *frame, 3), np.uint8)
      inside = np.zeros((length, *frame), bool)
      for i, row in enumerate(batch):
        place = np.s_[i, : row.truth.shape[0], : row.truth.shape[1]]
        truth[place], filled[place], inside[place] = row.truth, row.filled, True
      yield batch, {"image": truth, "samples": filled[:, None], "inside": inside}
