"""Files and folders that appear whole or not at all."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from inpaint_jax import errors


def write(path: os.PathLike[str], content: bytes) -> None:
  """Creates or replaces the file, and any folders above it."""
  try:
    if "://" in os.fspath(path):  # A bucket shows an object only once it is whole.
      from etils import epath

      epath.Path(path).write_bytes(content)
    else:
      _write_then_rename(Path(path), content)
  except OSError as error:
    cause = error.strerror or error
    raise errors.InputError(f"{path}: cannot be written ({cause})") from None


def _write_then_rename(path: Path, content: bytes) -> None:
  path.parent.mkdir(parents=True, exist_ok=True)
  partial = path.with_name(f".{secrets.token_hex(8)}.partial")
  try:
    with partial.open("xb") as stream:
      stream.write(content)
      stream.flush()
      os.fsync(stream.fileno())
    partial.replace(path)
  finally:
    partial.unlink(missing_ok=True)


def require_local(path: Path) -> None:
  if path.parts and path.parts[0].endswith(":"):  # what Path leaves of "gs://"
    raise errors.InputError(
      f"{path.parts[0]}// cannot be used here: work in a local folder, then copy it"
    )


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
  """Yields a hidden folder, whose contents become `path`'s if all goes well."""
  require_local(path)
  if path.exists() and not (path.is_dir() and next(path.iterdir(), None) is None):
    raise errors.InputError(f"{path} exists and is not an empty folder; choose another")
  path, existed = path.resolve(), path.exists()
  path.parent.mkdir(parents=True, exist_ok=True)
  # An existing folder may be a mount point or someone's working directory: keep it.
  home = path if existed else path.parent
  with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=home) as scratch:
    staged = Path(scratch, path.name)
    staged.mkdir()
    yield staged
    if not existed:
      staged.rename(path)
      return
    for name in os.listdir(staged):
      (staged / name).rename(path / name)
