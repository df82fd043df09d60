"""Model folders: `model.json` and `weights.safetensors`."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy
from etils import epath
from flax import traverse_util

from inpaint_jax import atomic
from inpaint_jax.errors import InputError, require
from inpaint_jax.frozen import convert, detr
from inpaint_jax.model import Model, Variables, architecture, stage_names
from inpaint_jax.storage import formats
from inpaint_jax.storage.formats import Flat

STARTER = epath.Path(__file__).parent.parent / "starter"
_JSON, _WEIGHTS, _DETR = "model.json", "weights.safetensors", "frozen/detr.safetensors"

Description = dict[str, Any]
Location = str | os.PathLike[str] | None


def describe(section: Mapping[str, Any], provenance: Mapping[str, Any]) -> Description:
  """The content of `model.json`, for a config's `model` section."""
  needed = [detr.SOURCE] if Model.build(section).detects else []
  return {
    "format_version": formats.VERSION,
    "model": architecture(section),
    "frozen": {
      s.name: {"repository": s.repository, "sha256": s.sha256} for s in needed
    },
    "provenance": dict(provenance),
  }


def weights_hash(weights: Flat) -> str:
  """The SHA-256 that their `weights.safetensors` has."""
  return hashlib.sha256(convert.serialize(weights)).hexdigest()


def save_model(folder: epath.PathLike, description: Description, weights: Flat) -> None:
  atomic.write(epath.Path(folder, _WEIGHTS), convert.serialize(weights))
  formats.write_json(epath.Path(folder, _JSON), description)


def _locate(location: Location) -> epath.Path:
  name = "starter" if location is None else os.fspath(location)
  if name == "starter" and (location is None or not os.path.exists(name)):
    return STARTER
  if not name.startswith("hf://"):
    return epath.Path(name).expanduser().resolve()
  import huggingface_hub

  try:
    files = [_JSON, _WEIGHTS, _DETR]
    return epath.Path(huggingface_hub.snapshot_download(name[5:], allow_patterns=files))
  except Exception as error:  # The client's errors share no base class.
    raise InputError(f"cannot get {name}: {str(error).splitlines()[0]}") from None


def _read_folder(folder: epath.Path) -> tuple[Description, Flat]:
  description = formats.read_json(folder / _JSON)
  formats.check_version(description, folder / _JSON)
  try:
    return description, safetensors.numpy.load((folder / _WEIGHTS).read_bytes())
  except safetensors.SafetensorError as error:
    raise InputError(f"{folder / _WEIGHTS} is damaged: {error}") from None


def read_checkpoints(workdir: epath.Path) -> tuple[Description, Flat]:
  """The model as the newest checkpoint of each stage has it."""
  from inpaint_jax.storage import checkpoints  # Orbax is slow to import.

  weights: Flat = {}
  for stage in stage_names(formats.read_json(workdir / "config.json")["model"]):
    checkpoint = checkpoints.newest(workdir / stage)
    if checkpoint is None:
      raise InputError(
        f"{workdir} has no checkpoint of the {stage} stage yet: train it"
      )
    description = checkpoint.description
    weights |= checkpoint.weights
  return description, weights


def _read(folder: epath.Path) -> tuple[Description, Flat]:
  if (folder / _JSON).exists():
    return _read_folder(folder)
  if (folder / "config.json").exists() and any(folder.glob("*/[0-9]*")):
    return read_checkpoints(folder)
  require(
    (folder / "model" / _JSON).exists(),
    f"{folder} is neither a model folder (with {_JSON}) nor a work directory with "
    "checkpoints",
  )
  return _read_folder(folder / "model")


def _build(description: Description, precision: str, source: object) -> Model:
  try:
    return Model.build(description["model"], precision)
  except (KeyError, TypeError) as error:
    raise InputError(f"{source} does not describe a model: {error!r}") from None


def as_variables(model: Model, weights: Flat, source: object) -> Variables:
  template = jax.eval_shape(model.init, jax.random.key(0))
  return formats.unflatten_like(template, weights, source)


def read_model(location: Location) -> tuple[Description, Variables]:
  """A model's description and its own variables, checked against each other."""
  folder = _locate(location)
  description, weights = _read(folder)
  if folder == STARTER:  # A test checks it, which spares every start the tracing.
    wide = {name: x.astype(np.float32) for name, x in weights.items()}
    return description, traverse_util.unflatten_dict(wide, sep=".")
  model = _build(description, "float32", folder)
  return description, as_variables(model, weights, folder)


def load_model(
  location: Location = None,
  *,
  precision: str = "auto",
  sampler: str | None = None,
  top_k: int | None = None,
) -> tuple[Model, Variables]:
  """Loads a model folder, a work directory, `hf://owner/name` or the starter."""
  folder = _locate(location)
  description, variables = read_model(folder)
  model = _build(description, precision, folder)
  if model.sampler:
    chosen: dict[str, Any] = {"sampler": sampler, "top_k": top_k}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    model = dataclasses.replace(
      model, sampler=dataclasses.replace(model.sampler, **chosen)
    )
  if model.detects:
    copy = folder / _DETR
    variables["detr"] = detr.load(os.fspath(copy) if copy.exists() else "")
  return model, variables
