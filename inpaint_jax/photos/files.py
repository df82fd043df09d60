"""Reads pictures, whatever their format, depth or orientation."""

import contextlib
import dataclasses
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyvips
from jaxtyping import Shaped, UInt8
from PIL import BmpImagePlugin, PngImagePlugin

from inpaint_jax.errors import InputError
from inpaint_jax.photos.metadata import Metadata

SUFFIXES = frozenset(
  {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg"}
  | {".png", ".tif", ".tiff", ".webp"}
)
MAX_PIXELS = 250_000_000

File = str | os.PathLike[str] | bytes

# libvips also opens SVG, CSV and its own formats, none of which is a photo.
_LOADERS = (
  "jpegload",
  "uhdrload",
  "pngload",
  "tiffload",
  "webpload",
  "gifload",
  "heif",
)
DTYPES = {"uchar": "u1", "ushort": "u2", "float": "f4", "double": "f8"}
_FORMATS = "JPEG, PNG, TIFF, WebP, HEIC, AVIF, GIF or BMP"

# Each file is read once, so the operation cache would only hold on to memory.
pyvips.cache_set_max(0)
# libvips warns at length about a damaged file, which `read` reports in one line.
logging.getLogger("pyvips").setLevel(logging.ERROR)


@dataclasses.dataclass(frozen=True)
class Photo:
  """An upright picture.

  Attributes:
    pixels: grey or RGB, then alpha if there is any; uint8, uint16 or floats.
    metadata: its colour profile, EXIF and the like.
  """

  pixels: Shaped[np.ndarray, "h w c"]
  metadata: Metadata = dataclasses.field(default_factory=Metadata)

  @property
  def shape(self) -> tuple[int, int]:
    return self.pixels.shape[0], self.pixels.shape[1]

  @property
  def colour(self) -> Shaped[np.ndarray, "h w colours"]:
    return self.pixels[..., : 1 if self.pixels.shape[2] < 3 else 3]

  @property
  def alpha(self) -> Shaped[np.ndarray, "h w"] | None:
    return self.pixels[..., -1] if self.pixels.shape[2] in (2, 4) else None


def white(dtype: np.dtype) -> float:
  """The value of a full channel."""
  return np.iinfo(dtype).max if dtype.kind == "u" else 1.0


def to_depth(pixels: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
  if pixels.dtype == dtype:
    return pixels
  top = np.iinfo(dtype).max
  scaled = np.multiply(pixels, top / white(pixels.dtype), dtype=np.float32)
  np.nan_to_num(scaled, copy=False).clip(0, top, out=scaled)
  return np.rint(scaled, out=scaled).astype(dtype)


def to_rgb(photo: Photo) -> UInt8[np.ndarray, "h w 3"]:
  colour = to_depth(photo.colour, np.uint8)
  return colour.repeat(3, 2) if colour.shape[2] == 1 else np.ascontiguousarray(colour)


def read_rgb(file: File) -> UInt8[np.ndarray, "h w 3"]:
  """The upright 8-bit colours of a path or a file's bytes; frame one of several."""
  return to_rgb(read(file, pixels_only=True))


def read(file: File, name: str = "", *, pixels_only: bool = False) -> Photo:
  """Decodes a path or a file's bytes, going by the content and not the suffix.

  Args:
    file: the picture.
    name: what messages call it; by default, its path.
    pixels_only: the picture will not be written back, so its metadata is not needed
      and its first frame may stand for all.

  Raises:
    InputError: it is missing, damaged, too large or not one picture.
  """
  with naming(name or ("the picture" if isinstance(file, bytes) else os.fspath(file))):
    image = _open(file)
    check_size(image.width, image.height)
    loader = str(_field(image, "vips-loader"))
    if not pixels_only and (frames := _frames(image, file, loader)) > 1:
      raise InputError(f"has {frames} frames or pages; save the one to fill on its own")
    if _field(image, "heif-compression") == "hevc":
      image = _decode_heic(image, file)
    if _field(image, "orientation") not in (None, 1):
      image = image.copy_memory().autorot()
    image = _to_grey_or_rgb(image)
    flat = np.frombuffer(image.write_to_memory(), DTYPES[image.format])
    pixels = flat.reshape(image.height, image.width, image.bands)
    if pixels_only:
      return Photo(pixels)
    with _stream(file) as stream:
      return Photo(pixels, Metadata.of(image, stream if "png" in loader else None))


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
  """Turns the faults of one file into an InputError that starts with its name."""
  try:
    yield
  except pyvips.Error as error:
    cause = (error.detail or error.message).strip().splitlines()[0]
    message = f"cannot be read, damaged or truncated ({cause})"
    raise InputError(f"{name}: {message}") from None
  except OSError as error:
    raise InputError(f"{name}: cannot be read ({error.strerror or error})") from None
  except InputError as error:
    raise InputError(f"{name}: {error}") from None


def check_size(width: int, height: int) -> None:
  if width * height > MAX_PIXELS:
    limit = MAX_PIXELS // 10**6
    raise InputError(f"{width}x{height} is past the limit of {limit} megapixels")


def _stream(file: File) -> IO[bytes]:
  return io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb")


def _open(file: File, **options: int) -> pyvips.Image:
  """Reads the header only."""
  with _stream(file) as stream:
    start = stream.read(2)
  if not start:
    raise InputError("the file is empty")
  if start == b"BM":
    return _decode_bmp(file)
  # A source, unlike a file name, is not searched for "[options]".
  source = (
    pyvips.Source.new_from_memory(file)
    if isinstance(file, bytes)
    else pyvips.Source.new_from_file(os.fsencode(file))
  )
  try:
    image = pyvips.Image.new_from_source(
      source, "", access="sequential", fail_on="error", **options
    )
  except pyvips.Error:
    image = None
  if image is None or not image.get("vips-loader").startswith(_LOADERS):
    raise InputError(f"cannot be read: damaged, or not an image in {_FORMATS}")
  return image


def _field(image: pyvips.Image, name: str) -> object:
  return image.get(name) if image.get_typeof(name) else None


def _frames(image: pyvips.Image, file: File, loader: str) -> int:
  frames = image.get_n_pages()
  if loader.startswith("png"):  # libvips does not see that a PNG is animated.
    with _stream(file) as stream, contextlib.suppress(SyntaxError, ValueError):
      return PngImagePlugin.PngImageFile(stream).n_frames
  if loader.startswith("tiff") and frames > 1:
    previews = 2 * _open(file, page=1).width <= image.width + 1
    return 1 if previews else frames
  return 1 if loader.startswith("heif") else frames  # HEIF names its primary picture.


def _decode_bmp(file: File) -> pyvips.Image:
  """The libvips wheel has no BMP reader."""
  with _stream(file) as stream:
    try:
      bitmap = BmpImagePlugin.BmpImageFile(stream)
    except SyntaxError as error:
      raise OSError(error) from None
    check_size(*bitmap.size)
    mode = {"1": "L", "P": "RGB"}.get(bitmap.mode, bitmap.mode)
    return pyvips.Image.new_from_array(np.asarray(bitmap.convert(mode)))


def _decode_heic(header: pyvips.Image, file: File) -> pyvips.Image:
  """The libvips wheel reads a HEIC file's metadata, but has no codec for its pixels."""
  try:
    import pillow_heif
  except ImportError:
    raise InputError("reading HEIC needs the extra: pip install '.[heic]'") from None
  with _stream(file) as stream:
    try:
      pixels = np.array(pillow_heif.open_heif(stream, convert_hdr_to_8bit=False))
    except (ValueError, EOFError, RuntimeError, SyntaxError) as error:
      raise OSError(f"damaged or truncated: {error}") from None
  # libheif has turned the pixels upright, and `attach` resets the orientation.
  return Metadata.of(header).attach(pyvips.Image.new_from_array(pixels), "heif")[0]


def _to_grey_or_rgb(image: pyvips.Image) -> pyvips.Image:
  if image.interpretation == "cmyk":
    image = _from_cmyk(image)
  elif image.interpretation in ("lab", "labq", "labs"):
    image = image.colourspace("rgb16" if image.format == "short" else "srgb")
  if image.bands > 4 or image.format not in DTYPES:
    raise InputError(
      f"{image.bands} channels of type {image.format} are unsupported; save it as grey "
      "or RGB, with or without alpha, in 8 bits, 16 bits or floats"
    )
  return image


def _from_cmyk(image: pyvips.Image) -> pyvips.Image:
  deep = image.format == "ushort"
  if image.get_typeof("icc-profile-data"):
    return image.icc_transform(
      "srgb", embedded=True, intent="perceptual", depth=16 if deep else 8
    )
  top = 65535 if deep else 255
  rgb = ((top - image[:3]) * (top - image[3]) / top).rint().cast(image.format)
  if image.bands > 4:
    rgb = rgb.bandjoin(image[4])
  return rgb.copy(interpretation="rgb16" if deep else "srgb")
