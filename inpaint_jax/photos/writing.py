"""Writes a photo with its metadata, but with no preview of what was removed."""

import os
from pathlib import Path

import numpy as np
import pyvips

from inpaint_jax import atomic
from inpaint_jax.errors import InputError
from inpaint_jax.photos import files
from inpaint_jax.photos.files import Photo

FORMATS = {
  ".png": "png",
  ".jpg": "jpeg",
  ".jpeg": "jpeg",
  ".webp": "webp",
  ".tif": "tiff",
  ".tiff": "tiff",
}
JPEG_QUALITY = 95

_MAX_SIDE = {"jpeg": 65500, "webp": 16383}


def format_of(path: Path) -> str:
  if path.suffix.lower() not in FORMATS:
    raise InputError(f"{path}: the output must end in one of {', '.join(FORMATS)}")
  return FORMATS[path.suffix.lower()]


def check_fits(photo: Photo, kind: str, opaque_in: np.ndarray | None = None) -> None:
  """Refuses a format that would lose transparency or range, or cannot be that large."""
  if max(photo.shape) > _MAX_SIDE.get(kind, np.inf):
    raise InputError(f"{kind} holds at most {_MAX_SIDE[kind]} px a side; write PNG")
  if photo.pixels.dtype.kind == "f" and kind != "tiff":
    raise InputError(f"{kind} cannot hold floats; write TIFF (.tif, or --format tif)")
  if kind == "jpeg" and has_transparency(photo, opaque_in):
    raise InputError("jpeg cannot hold transparency; write PNG, WebP or TIFF")


def has_transparency(photo: Photo, opaque_in: np.ndarray | None = None) -> bool:
  if photo.alpha is None:
    return False
  clear = photo.alpha < files.white(photo.alpha.dtype)
  return bool((clear if opaque_in is None else clear & ~opaque_in).any())


def encode(photo: Photo, kind: str, quality: int | None = None) -> bytes:
  """JPEG and WebP hold 8 bits. WebP is lossless unless a quality is given."""
  check_fits(photo, kind)
  pixels = photo.colour if kind == "jpeg" else photo.pixels
  if kind in ("jpeg", "webp"):
    pixels = files.to_depth(pixels, np.uint8)
  spaces = ("grey16", "rgb16") if pixels.dtype == np.uint16 else ("b-w", "srgb")
  height, width, bands = pixels.shape
  band_format = next(k for k, v in files.DTYPES.items() if v == pixels.dtype)
  image = pyvips.Image.new_from_memory(
    np.ascontiguousarray(pixels).data, width, height, bands, band_format
  ).copy(interpretation=spaces[bands > 2])
  image, keep = photo.metadata.attach(image, kind)
  options: dict[str, dict[str, object]] = {
    "jpeg": {"Q": quality or JPEG_QUALITY},
    "webp": {"Q": quality or 50, "lossless": not quality, "exact": True},
    "tiff": {"compression": "deflate", "level": 2},
    "png": {"compression": 2, "filter": "up"},
  }
  try:
    data = image.write_to_buffer(f".{kind}", keep=keep, **options[kind])
  except pyvips.Error as error:
    raise InputError(f"cannot be written as {kind} ({error.detail.strip()})") from None
  return photo.metadata.add_chunks(data) if kind == "png" else data


def save(path: Path, data: bytes, overwrite: bool) -> None:
  check_free(path, overwrite)
  atomic.write(path, data)


def check_free(path: Path, overwrite: bool) -> None:
  if path.is_dir():
    raise InputError(f"{path} is a folder")
  if not (parent := next(p for p in path.absolute().parents if p.exists())).is_dir():
    raise InputError(f"{path}: cannot be written, as {parent} is not a folder")
  if os.path.lexists(path) and not overwrite:
    raise InputError(f"{path} exists; pass --overwrite to replace it")
