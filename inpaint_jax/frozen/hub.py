"""Fetches published weights, checks their hash, converts them once and caches them."""

import contextlib
import dataclasses
import hashlib
import http.client
import importlib.metadata
import shutil
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import numpy as np
import safetensors
import safetensors.numpy

from inpaint_jax import atomic, errors, runtime
from inpaint_jax.errors import InputError
from inpaint_jax.frozen import convert, pth
from inpaint_jax.frozen.convert import Shapes, StateDict, Weights

TIMEOUT_SECONDS = 10
# Metadata of a converted file: the pinned hash of the file that it was made from.
_STAMP = "source_sha256"

Converter = Callable[[StateDict], Weights]


@dataclasses.dataclass(frozen=True)
class Source:
  """A published file in a Hugging Face repository."""

  name: str
  repository: str
  filename: str
  sha256: str  # Whole, or as much of its start as the publisher gives.
  revision: str | None = None

  @contextlib.contextmanager
  def fetch(self) -> Iterator[Path]:
    import huggingface_hub as hf

    file, revision = (self.repository, self.filename), self.revision
    try:
      if not hf.try_to_load_from_cache(*file, revision=revision):
        # Fails at once where the download would retry for minutes.
        hf.get_hf_file_metadata(hf.hf_hub_url(*file, revision=revision))
        self._announce()
      path = hf.hf_hub_download(*file, revision=revision)
    except Exception as error:  # The client's errors share no base class.
      raise self._unreachable(error) from None
    yield Path(path)

  def _announce(self) -> None:
    errors.report(f"downloading {self.name} from {self.repository}, once", kind="note")

  def _unreachable(self, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
    return InputError(
      f"could not get {self.filename} from {self.repository} ({cause}); "
      f"fetch it on another machine and give its path as the {self.name} weights"
    )


class Release(Source):
  """A PyTorch file under a web address."""

  @contextlib.contextmanager
  def fetch(self) -> Iterator[Path]:
    url = f"{self.repository}/{self.filename}"
    with tempfile.TemporaryDirectory() as folder:
      path = Path(folder, self.filename)
      try:
        with (
          urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
          path.open("wb") as file,
        ):
          self._announce()
          shutil.copyfileobj(response, file)
      except (OSError, http.client.HTTPException) as error:
        raise self._unreachable(error) from None
      yield path


class Package(Source):
  """A file inside an installed Python package, which is not imported."""

  @contextlib.contextmanager
  def fetch(self) -> Iterator[Path]:
    try:
      package = importlib.metadata.distribution(self.repository)
    except importlib.metadata.PackageNotFoundError:
      raise InputError(
        f"the {self.name} weights come with the {self.repository} package: "
        "pip install 'inpaint_jax[convert]'"
      ) from None
    yield Path(str(package.locate_file(self.filename)))


def cached_path(source: Source) -> Path:
  name = f"{source.name}-{source.sha256[:8]}.safetensors"
  return runtime.cache_dir() / "frozen" / name


def load(source: Source, shapes: Shapes, converter: Converter, path: str) -> Weights:
  """Weights in float32 from `path`, a published or converted file, or else `source`."""
  if not path:
    return _cached(source, shapes, converter, source.fetch)
  file = Path(path).expanduser()
  if not file.is_file():
    raise InputError(f"{path}: no such file, given as the {source.name} weights")
  if _header(file)[0] == shapes:
    return _read(file)
  _check_hash(file, source)
  return _cached(source, shapes, converter, lambda: contextlib.nullcontext(file))


def check_published(source: Source, path: str) -> None:
  """Refuses a converted file of unknown origin: a metric is defined by its weights."""
  file = Path(path).expanduser()
  if path and file.is_file() and _header(file)[1] != source.sha256:
    _check_hash(file, source)


def _cached(
  source: Source,
  shapes: Shapes,
  converter: Converter,
  fetch: Callable[[], contextlib.AbstractContextManager[Path]],
) -> Weights:
  target = cached_path(source)
  whole = (shapes, source.sha256)
  if _header(target) != whole:
    target.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(target.with_suffix(".lock")):
      if _header(target) != whole:  # Another process may have held the lock.
        with fetch() as original:
          _check_hash(original, source)
          weights = converter(StateDict(_read_published(original, source)))
        if {name: array.shape for name, array in weights.items()} != shapes:
          raise InputError(f"{original} does not have the layers of {source.name}")
        atomic.write(target, convert.serialize(weights, {_STAMP: source.sha256}))
  return _read(target)


def _check_hash(file: Path, source: Source) -> None:
  with file.open("rb") as stream:
    found = hashlib.file_digest(stream, "sha256").hexdigest()
  if not found.startswith(source.sha256):
    raise InputError(
      f"{file} is neither {source.filename} of {source.repository} nor a conversion "
      f"of it: its SHA-256 starts {found[:8]}, not {source.sha256[:8]}"
    )


def _header(file: Path) -> tuple[Shapes, str]:
  """The shapes and stamp of a safetensors file; empty for any other file or none."""
  try:
    with safetensors.safe_open(file, "numpy") as tensors:
      names = tensors.keys()
      shapes = {name: tuple(tensors.get_slice(name).get_shape()) for name in names}
      return shapes, (tensors.metadata() or {}).get(_STAMP, "")
  except FileNotFoundError, safetensors.SafetensorError:
    return {}, ""


def _read(file: Path) -> Weights:
  tensors = safetensors.numpy.load_file(file)
  return {name: array.astype(np.float32, copy=False) for name, array in tensors.items()}


def _read_published(file: Path, source: Source) -> Weights:
  if source.filename.endswith(".safetensors"):
    return safetensors.numpy.load_file(file)
  return pth.read(file)
