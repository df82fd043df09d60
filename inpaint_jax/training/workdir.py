"""Claiming a work directory, and checking that a config belongs in it."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import filelock
from etils import epath
from flax import traverse_util
from ml_collections import ConfigDict

from inpaint_jax import errors
from inpaint_jax.errors import InputError
from inpaint_jax.model import architecture, stage_names
from inpaint_jax.storage import checkpoints, formats


def saved_config(workdir: epath.Path) -> dict[str, Any] | None:
  """The config of the run in `workdir`, once that has a checkpoint."""
  path = workdir / "config.json"
  if not path.exists():
    return None
  saved = formats.read_json(path)
  errors.require(
    isinstance(saved.get("model"), dict) and "generator" in saved["model"],
    f"{path} is not from this program; choose another --workdir",
  )
  started = any(
    checkpoints.steps(workdir / name) for name in stage_names(saved["model"])
  )
  return saved if started else None


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
  before, after = (
    traverse_util.flatten_dict(json.loads(json.dumps(x)), sep=".") for x in (old, new)
  )
  changed = [name for name in before if name in after and before[name] != after[name]]
  return [f"{name} was {before[name]} and is now {after[name]}" for name in changed]


def check(workdir: epath.Path, config: ConfigDict) -> None:
  """Refuses to mix two architectures, or to train over a model that has no run."""
  saved = saved_config(workdir)
  if saved is None:
    errors.require(
      not (workdir / "model" / "model.json").exists(),
      f"{workdir} holds a model but no checkpoints, so training would start again and "
      "replace it; choose another --workdir (init_from continues from a model)",
    )
    return
  old, new = (
    {"model": architecture(x) | {"sampling": None}}
    for x in (saved["model"], config.model.to_dict())
  )
  if changes := _changes(old, new):
    raise InputError(
      f"{workdir} was made with another architecture ({'; '.join(changes[:3])}): "
      "repeat its config, or choose another --workdir"
    )


@contextlib.contextmanager
def claim(workdir: epath.Path, config: ConfigDict) -> Iterator[None]:
  """Keeps other runs out and records the config. A bucket cannot be locked."""
  with contextlib.ExitStack() as stack:
    workdir.mkdir(parents=True, exist_ok=True)
    if "://" not in os.fspath(workdir):
      try:
        stack.enter_context(filelock.FileLock(os.fspath(workdir / ".lock"), timeout=0))
      except filelock.Timeout:
        raise InputError(
          f"another run is using {workdir}; stop it, or choose another --workdir"
        ) from None
    check(workdir, config)
    for change in _changes(saved_config(workdir) or {}, config.to_dict()):
      errors.report(change, "note")
    formats.write_json(workdir / "config.json", config.to_dict())
    yield
