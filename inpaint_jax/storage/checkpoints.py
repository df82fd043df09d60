"""The Orbax checkpoints of one stage.

They hold whole host arrays, so any number of devices can resume from any other. One
host writes them, and no host waits for another inside Orbax.
"""

import os
import shutil
import zlib
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from inpaint_jax import errors
from inpaint_jax.errors import InputError
from inpaint_jax.storage import formats
from inpaint_jax.storage.formats import Flat

_SPARE_BYTES = 2**22  # For the metadata, and the logs that are written meanwhile.


class Checkpoint(NamedTuple):
  step: int
  description: dict[str, Any]  # As in model.json.
  weights: Flat  # This stage's part of the model folder.
  state: Flat  # All that resuming needs.


def _manager(directory: epath.Path, **options: Any) -> ocp.CheckpointManager:
  me = jax.process_index()
  alone = ocp.options.MultiprocessingOptions(
    primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"host{me}"
  )
  return ocp.CheckpointManager(
    directory,
    options=ocp.CheckpointManagerOptions(
      create=False, multiprocessing_options=alone, **options
    ),
  )


def _checksums(flat: Flat) -> dict[str, int]:
  return {name: zlib.crc32(np.ascontiguousarray(x).data) for name, x in flat.items()}


def steps(directory: epath.Path) -> list[int]:
  """The steps that were saved, oldest first."""
  names = [path.name for path in directory.iterdir()] if directory.exists() else []
  return sorted(int(name) for name in names if name.isdecimal())


def _read(directory: epath.Path, step: int, items: tuple[str, ...]) -> Checkpoint:
  with _manager(directory) as manager:
    listing = ocp.args.Composite(index=ocp.args.JsonRestore())
    index = manager.restore(step, args=listing)["index"]
    formats.check_version(index["description"], directory / str(step))
    as_numpy = ocp.RestoreArgs(restore_type=np.ndarray)
    wanted = {
      item: ocp.args.PyTreeRestore(
        restore_args=dict.fromkeys(index["checksums"][item], as_numpy)
      )
      for item in items
    }
    found = manager.restore(step, args=ocp.args.Composite(**wanted))
  if any(_checksums(found[item]) != index["checksums"][item] for item in items):
    raise ValueError("its arrays do not match their checksums")
  return Checkpoint(
    step, index["description"], found["weights"], found.get("state", {})
  )


def newest(directory: epath.Path, with_state: bool = False) -> Checkpoint | None:
  """The newest whole checkpoint; None only if there never was one."""
  saved = steps(directory)
  for step in reversed(saved):
    try:
      return _read(
        directory, step, ("weights", "state") if with_state else ("weights",)
      )
    except InputError, PermissionError:
      raise
    except Exception as error:  # What damage raises depends on where it lies.
      cause = str(error).partition("\n")[0][:160]
      errors.report(
        f"checkpoint {directory / str(step)} is damaged: {cause}", "warning"
      )
  errors.require(
    not saved,
    f"every checkpoint in {directory} is damaged: restore one from a backup, or use "
    "another --workdir to start again",
  )
  return None


class Saver:
  """Writes checkpoints in the background, from `start_step` on."""

  def __init__(self, directory: epath.Path, start_step: int, keep: int):
    self._directory = directory
    directory.mkdir(parents=True, exist_ok=True)
    for step in steps(directory):
      if step > start_step:  # Only a damaged one is newer. It is kept for rescue.
        number = len(list(directory.glob(f"damaged-{step}-*")))
        (directory / str(step)).rename(directory / f"damaged-{step}-{number}")
    for unfinished in directory.glob(f"*{ocp.utils.TMP_DIR_SUFFIX}*"):
      unfinished.rmtree()
    self._manager = _manager(directory, max_to_keep=keep)

  def save(self, checkpoint: Checkpoint) -> None:
    self.wait()
    arrays = {"weights": checkpoint.weights, "state": checkpoint.state}
    self._require_room(sum(x.nbytes for x in jax.tree.leaves(arrays)))
    index = {
      "description": checkpoint.description,
      "checksums": {item: _checksums(flat) for item, flat in arrays.items()},
    }
    items = {item: ocp.args.PyTreeSave(flat) for item, flat in arrays.items()}
    args = ocp.args.Composite(index=ocp.args.JsonSave(index), **items)
    self._guarded(self._manager.save, checkpoint.step, args=args, force=True)

  def wait(self) -> None:
    self._guarded(self._manager.wait_until_finished)

  def close(self) -> None:
    self._guarded(self._manager.close)

  def _require_room(self, size: int) -> None:
    """Once Orbax meets a full disk, it prints a trace for every array."""
    if "://" not in os.fspath(self._directory):
      errors.require(
        shutil.disk_usage(self._directory).free > size + _SPARE_BYTES,
        f"the disk is too full for a checkpoint of {size / 1e6:.1f} MB in "
        f"{self._directory}; earlier ones are whole. Make room and repeat the command",
      )

  def _guarded(self, call: Any, *args: Any, **kwargs: Any) -> None:
    try:
      call(*args, **kwargs)
    except (OSError, ValueError) as error:  # TensorStore reports I/O as ValueError.
      cause = str(error).partition(" [source locations")[0]
      raise InputError(
        f"cannot save in {self._directory}; earlier checkpoints are whole: {cause}"
      ) from None
