"""What a photo keeps besides its pixels: all but previews of what was removed."""

import contextlib
import dataclasses
import io
import re
import struct
from collections.abc import Iterator
from typing import IO, Self

import pyvips
from PIL import PngImagePlugin

# Anything else is a fact of the old encoding, or a second picture such as a gain map.
_BLOCKS = ("exif-data", "icc-profile-data", "xmp-data", "iptc-data")
_FACTS = ("xres", "yres", "resolution-unit", "image-description")
# libvips drops these colour chunks, and garbles text that is not ASCII.
_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tEXt", b"zTXt", b"iTXt")
_XMP_KEY = b"XML:com.adobe.xmp"
_XMP_DROPPED = rb"(x[am]p:Thumbnails|G\w+:Data|GDepth:Confidence|tiff:Orientation)"
_JPEG_START = b"\xff\xd8\xff"
_PNG_SIGNATURE, _PNG_HEADER = 8, 33


@dataclasses.dataclass(frozen=True)
class Metadata:
  """Header fields under libvips's names, and the chunks of a PNG file as they were."""

  blocks: dict[str, bytes] = dataclasses.field(default_factory=dict)
  facts: dict[str, str | float] = dataclasses.field(default_factory=dict)
  chunks: tuple[tuple[bytes, bytes], ...] = ()

  @classmethod
  def of(cls, image: pyvips.Image, png: IO[bytes] | None = None) -> Self:
    blocks, facts = (
      {name: image.get(name) for name in names if image.get_typeof(name)}
      for names in (_BLOCKS, _FACTS)
    )
    return cls(blocks, facts, tuple(_read_chunks(png)) if png else ())

  def only_colour(self) -> Metadata:
    profile = {k: v for k, v in self.blocks.items() if k == "icc-profile-data"}
    return Metadata(profile)

  def attach(self, image: pyvips.Image, kind: str) -> tuple[pyvips.Image, int]:
    """`image`, ready to save as `kind`, and the `keep` flags to save it with."""
    blocks, facts = dict(self.blocks), dict(self.facts)
    image = image.copy(**{k: facts.pop(k) for k in ("xres", "yres") if k in facts})
    if xmp := blocks.pop("xmp-data", None):
      blocks["xmp-data"] = b"" if kind == "png" else without_previews(xmp)
    if _JPEG_START in blocks.get("iptc-data", b""):
      blocks["iptc-data"] = _iptc_only(blocks["iptc-data"])
    for name, text in facts.items():
      image.set_type(pyvips.GValue.gstr_type, name, text)
    for name, block in blocks.items():
      if block:
        image.set_type(pyvips.GValue.blob_type, name, block)
    # Setting the EXIF block unpacks it into fields, from which saving rebuilds it.
    image.set_type(pyvips.GValue.gint_type, "orientation", 1)
    thumbnails = image.remove("jpeg-thumbnail-data")
    if blocks.get("exif-data", b"").count(_JPEG_START) > thumbnails:
      image.remove("exif-ifd2-MakerNote")  # Some cameras keep a second preview there.
    # Only a JPEG needs a new EXIF block, for its print size.
    keep, exif = pyvips.ForeignKeep, "exif-data" in blocks or kind == "jpeg"
    return image, keep.ALL if exif else keep.ALL & ~keep.EXIF

  def add_chunks(self, png: bytes) -> bytes:
    info = PngImagePlugin.PngInfo()
    if xmp := self.blocks.get("xmp-data"):
      info.add_itxt(_XMP_KEY, without_previews(xmp))
    stream = io.BytesIO()
    for name, data in (*self.chunks, *(chunk[:2] for chunk in info.chunks)):
      PngImagePlugin.putchunk(stream, name, data)
    return b"".join(
      [png[:_PNG_HEADER], stream.getvalue(), memoryview(png)[_PNG_HEADER:]]
    )


def _read_chunks(png: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
  png.seek(_PNG_SIGNATURE)
  chunks = PngImagePlugin.ChunkStream(png)
  # The pixels have been read by now, so a file that ends badly has lost only text.
  with contextlib.suppress(SyntaxError, struct.error):
    for name, start, length in iter(chunks.read, None):
      data = png.read(length) if name in _CHUNKS else b""
      # A raw profile is a copy of an EXIF or Photoshop block, thumbnail and all.
      if data and not data.startswith((_XMP_KEY, b"Raw profile")):
        yield name, data
      png.seek(start + length + 4)


def without_previews(xmp: bytes) -> bytes:
  """An XMP packet without its embedded pictures, and without an orientation."""
  element = rb"<" + _XMP_DROPPED + rb"(?:\s[^<>]*)?(?<!/)>.*?</\1\s*>"
  attribute = rb"\s" + _XMP_DROPPED + rb"""\s*=\s*("[^"]*"|'[^']*')"""
  return re.sub(attribute, b"", re.sub(element, b"", xmp, flags=re.S))


def _iptc_only(resources: bytes) -> bytes:
  """Photoshop stores captions and credits (resource 0x0404) beside its thumbnail."""
  found = re.search(rb"8BIM\x04\x04\0\0(.{4})", resources, re.S)
  if not found:
    return b""
  length = int.from_bytes(found[1])
  record = resources[found.start() : found.end() + length + length % 2]
  return b"" if _JPEG_START in record else b"Photoshop 3.0\0" + record
