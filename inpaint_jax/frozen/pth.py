"""Reads the files of `torch.save` in NumPy, and runs none of their pickled code.

PyTorch's own safe reader refuses the format from before its version 1.6, in which the
weights of LPIPS are published.
"""

import collections
import os
import pickle
import zipfile
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from inpaint_jax.errors import InputError, require

_TYPES = {
  "Float": np.float32,
  "Double": np.float64,
  "Half": np.float16,
  "BFloat16": ml_dtypes.bfloat16,
  "Long": np.int64,
  "Int": np.int32,
  "Byte": np.uint8,
  "Bool": np.bool_,
}


class _Storage(NamedTuple):
  dtype: np.dtype
  key: str


class _Tensor(NamedTuple):
  """Where a tensor lies in its storage, counted in elements."""

  storage: _Storage
  offset: int
  shape: tuple[int, ...]
  strides: tuple[int, ...]

  def array(self, contents: Mapping[str, bytes]) -> np.ndarray:
    dtype, key = self.storage
    strides = [stride * dtype.itemsize for stride in self.strides]
    # NumPy refuses a view that leaves the bytes, unless there are none.
    require(bool(contents[key]) or 0 in self.shape, "a storage is empty")
    view = np.ndarray(
      self.shape, dtype, contents[key], self.offset * dtype.itemsize, strides
    )
    return view.astype(np.float32) if dtype == ml_dtypes.bfloat16 else view


# All that a file may name.
_GLOBALS: dict[str, Any] = {
  "collections.OrderedDict": collections.OrderedDict,
  "torch._utils._rebuild_tensor": lambda *fields: _Tensor(*fields),
  "torch._utils._rebuild_tensor_v2": lambda *fields: _Tensor(*fields[:4]),
  "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
} | {f"torch.{name}Storage": name for name in _TYPES}


class _Unpickler(pickle.Unpickler):
  def __init__(self, file: IO[bytes]):
    super().__init__(file, encoding="utf-8")
    self.storages: dict[str, _Storage] = {}

  def find_class(self, module: str, name: str) -> Any:
    return _GLOBALS[f"{module}.{name}"]

  def persistent_load(self, reference: Any) -> _Storage:
    _, kind, key, *_ = reference
    return self.storages.setdefault(key, _Storage(np.dtype(_TYPES[kind]), key))


def _zipped(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
  """A pickle, and a member for each storage."""
  with zipfile.ZipFile(file) as archive:
    root = archive.namelist()[0].partition("/")[0]
    reader = _Unpickler(archive.open(f"{root}/data.pkl"))
    tree = reader.load()
    return tree, {key: archive.read(f"{root}/data/{key}") for key in reader.storages}


def _streamed(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
  """Three pickles of header, the tree, the storages' keys, then the storages."""
  for _ in range(3):
    _Unpickler(file).load()
  reader, contents = _Unpickler(file), {}
  tree = reader.load()
  for key in _Unpickler(file).load():
    size = int.from_bytes(file.read(8), "little") * reader.storages[key].dtype.itemsize
    contents[key] = file.read(size)
  return tree, contents


def _with_arrays(node: Any, contents: Mapping[str, bytes]) -> Any:
  if isinstance(node, Mapping):
    return {key: _with_arrays(value, contents) for key, value in node.items()}
  return node.array(contents) if isinstance(node, _Tensor) else node


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
  """The file's nested dicts, with read-only arrays for tensors."""
  if not os.path.isfile(path):
    raise InputError(f"{path}: no such file")
  with open(path, "rb") as file:
    parse = _zipped if file.peek().startswith(b"PK") else _streamed
    try:
      tree = _with_arrays(*parse(file))
    except Exception as error:  # What damage raises depends on where it lies.
      raise InputError(
        f"{path} is damaged, is not a PyTorch file, or holds pickled code, which is "
        f"never run ({type(error).__name__}); download it again"
      ) from None
  if not isinstance(tree, dict):
    raise InputError(f"{path} holds a {type(tree).__name__}, not named weights")
  return tree
