"""NumPy arrays and PIL images as photos, and back again."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from inpaint_jax.errors import InputError
from inpaint_jax.photos import files, metadata
from inpaint_jax.photos.files import Photo

Picture = np.ndarray | Image.Image

_PLAIN = {"1": "L", "La": "LA", "RGBa": "RGBA", "RGBX": "RGB", "YCbCr": "RGB"}


def to_photo(picture: Picture, name: str) -> Photo:
  """Raises InputError, calling the picture `name`, if it is not one."""
  pixels = (
    _from_pil(picture) if isinstance(picture, Image.Image) else np.asarray(picture)
  )
  if pixels.dtype.kind not in "buif":
    raise InputError(
      f"the {name} must be an array of numbers or a PIL image, not "
      f"{type(picture).__name__}; open a file with PIL.Image.open"
    )
  channels = pixels.shape[2] if pixels.ndim == 3 else 1
  if pixels.ndim not in (2, 3) or channels > 4 or pixels.size == 0:
    raise InputError(
      f"the {name} must be [height, width] or [height, width, 1 to 4 channels], "
      f"not {list(pixels.shape)}"
    )
  files.check_size(pixels.shape[1], pixels.shape[0])
  return Photo(_to_known_depth(pixels, name).reshape(*pixels.shape[:2], channels))


def like(photo: Photo, original: Picture) -> Any:
  """`photo` as the kind of thing that `original` is."""
  if not isinstance(original, Image.Image):
    original = np.asarray(original)
    pixels = photo.pixels > 127 if original.dtype == bool else photo.pixels
    if original.dtype.kind == "i":
      pixels = np.minimum(pixels, np.iinfo(original.dtype).max, dtype=np.int64)
    return pixels.astype(original.dtype, copy=False).reshape(original.shape)

  pixels = photo.pixels[..., 0] if photo.pixels.shape[2] == 1 else photo.pixels
  if original.mode.startswith("I"):
    pixels = pixels.astype(np.int32 if original.mode == "I" else np.uint16)
  image = Image.fromarray(pixels)
  kept = ["dpi"] if original.mode in ("CMYK", "LAB") else ["dpi", "icc_profile"]
  image.info = {key: original.info[key] for key in kept if key in original.info}
  if xmp := original.info.get("xmp"):
    image.info["xmp"] = metadata.without_previews(xmp)
  if original.info.get("exif"):
    exif = Image.Exif()
    exif.load(original.info["exif"])
    exif.pop(Image.ExifTags.Base.Orientation, None)
    image.info["exif"] = exif.tobytes()  # Pillow leaves the thumbnail out.
  return image


def _from_pil(image: Image.Image) -> np.ndarray:
  files.check_size(*image.size)
  try:
    image = ImageOps.exif_transpose(image)
  except OSError as error:
    raise InputError(f"the picture cannot be read ({error})") from None
  if image.mode in ("CMYK", "LAB"):  # Converted exactly as a file would be.
    stream = io.BytesIO()
    image.save(stream, "TIFF", icc_profile=image.info.get("icc_profile"))
    return files.read_rgb(stream.getvalue())
  if image.mode in ("P", "PA", "RGB", "HSV"):
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
  if image.mode in ("1", "L") and image.has_transparency_data:
    return np.asarray(image.convert("LA"))
  return np.asarray(
    image.convert(_PLAIN[image.mode]) if image.mode in _PLAIN else image
  )


def _to_known_depth(pixels: np.ndarray, name: str) -> np.ndarray:
  if pixels.dtype == bool:
    return pixels * np.uint8(255)
  if pixels.dtype.kind == "f":
    return pixels.astype(np.float64 if pixels.itemsize > 4 else np.float32, copy=False)
  if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
  low, high = pixels.min(), pixels.max()
  if low < 0 or high > 65535:
    raise InputError(
      f"the {name} holds integers from {low} to {high}; pass uint8, uint16 or floats"
    )
  return pixels.astype(np.uint8 if high <= 255 else np.uint16)
