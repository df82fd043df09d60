"""What model folders and checkpoints share: a version, flat names and JSON."""

import json
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from etils import epath

from inpaint_jax import atomic
from inpaint_jax.errors import InputError, require

VERSION = 1

Flat = dict[str, np.ndarray]


def check_version(description: Mapping[str, Any], source: object) -> None:
  version = description.get("format_version")
  require(isinstance(version, int), f"{source} has no format_version")
  require(
    version <= VERSION,  # type: ignore[operator]
    f"{source} has format version {version}, and this inpaint_jax reads up to "
    f"{VERSION}: upgrade inpaint_jax",
  )


def flatten(tree: Any, **options: Any) -> dict[str, Any]:
  """Names each array by its path, such as "generator.params.stem.conv_0.kernel"."""
  return {
    jax.tree_util.keystr(path, simple=True, separator="."): leaf
    for path, leaf in jax.tree.leaves_with_path(tree, **options)
  }


def unflatten_like(template: Any, flat: Flat, source: object) -> Any:
  """Strict: every array is there in the right shape, and there are no others."""
  wanted = flatten(template)
  for name in sorted(wanted.keys() | flat.keys()):
    require(name in flat, f"{source} lacks {name}, which this model needs")
    require(name in wanted, f"{source} holds {name}, which this model does not have")
    require(
      flat[name].shape == wanted[name].shape,
      f"{source} holds {name} in shape {flat[name].shape}, not {wanted[name].shape}",
    )
  leaves = [flat[name].astype(leaf.dtype, copy=False) for name, leaf in wanted.items()]
  return jax.tree.unflatten(jax.tree.structure(template), leaves)


def write_json(path: epath.Path, content: Any) -> None:
  atomic.write(path, (json.dumps(content, indent=2) + "\n").encode())


def read_json(path: epath.Path) -> dict[str, Any]:
  try:
    content = json.loads(path.read_bytes())
  except ValueError as error:
    raise InputError(f"{path} is damaged: {error}") from None
  require(isinstance(content, dict), f"{path} is damaged: it is not a JSON object")
  return content
