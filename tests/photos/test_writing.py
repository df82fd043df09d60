"""A photo comes back intact, and with no second picture of what was removed."""

import io
import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

from inpaint_jax.errors import InputError
from inpaint_jax.photos import files, writing
from inpaint_jax.photos.files import Photo

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (24, 40, 3), np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(kind, pixels=RGB, **options):
  stream = io.BytesIO()
  Image.fromarray(pixels).save(stream, kind, **options)
  return stream.getvalue()


def rewritten(data, kind):
  return writing.encode(files.read(data), kind)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
  ("kind", "dtype"),
  [("png", "u1"), ("png", "u2"), ("tiff", "u1"), ("tiff", "u2"), ("tiff", "f4")],
)
def test_lossless_formats_keep_every_bit(kind, dtype, channels):
  pixels = (RNG.random((9, 13, channels)) * files.white(np.dtype(dtype))).astype(dtype)
  again = files.read(writing.encode(Photo(pixels), kind)).pixels
  np.testing.assert_array_equal(again, pixels, strict=True)


def test_webp_is_lossless_by_default_even_under_clear_pixels():
  pixels = np.dstack([RGB, RGB[..., 0] // 128 * 255])
  again = Image.open(io.BytesIO(writing.encode(Photo(pixels), "webp")))
  np.testing.assert_array_equal(again, pixels)


@pytest.mark.parametrize("kind", ["jpeg", "webp"])
def test_quality_trades_size(kind):
  low, high = (len(writing.encode(Photo(RGB), kind, q)) for q in (20, 90))
  assert low < 0.8 * high


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp"])
def test_metadata_survives_but_the_orientation_does_not(kind):
  exif = Image.Exif()
  exif[0x0112], exif[0x010F] = 6, "Maker"
  exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
  exif.get_ifd(0x8825)[2] = (48.0, 51.0, 30.0)
  xmp = b'<x><rdf:Description tiff:Orientation="6" xmp:Rating="5"/></x>'
  data = saved("JPEG", exif=exif, icc_profile=PROFILE, xmp=xmp, dpi=(300, 300))
  out = Image.open(io.BytesIO(rewritten(data, kind)))
  out.load()
  assert out.size == (24, 40) and out.info["icc_profile"] == PROFILE
  assert (out.getexif().get(0x0112, 1), out.getexif()[0x010F]) == (1, "Maker")
  assert out.getexif().get_ifd(0x8769)[0x9003] == "2020:01:02 03:04:05"
  assert out.getexif().get_ifd(0x8825)[2] == (48, 51, 30)
  assert out.info["xmp"] == b'<x><rdf:Description xmp:Rating="5"/></x>'


@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff"])
def test_print_size_survives(kind):
  out = Image.open(io.BytesIO(rewritten(saved("PNG", dpi=(600, 600)), kind)))
  assert float(out.info["dpi"][0]) == pytest.approx(600, abs=0.1)


def exif_with_thumbnail(thumbnail):
  """Little-endian TIFF: an empty first directory, then the thumbnail's."""
  entries = struct.pack("<HHII", 0x201, 4, 1, 44)
  entries += struct.pack("<HHII", 0x202, 4, 1, len(thumbnail))
  return (
    b"Exif\0\0II*\0"
    + struct.pack("<IHIH", 8, 0, 14, 2)
    + entries
    + bytes(4)
    + thumbnail
  )


def with_photoshop_block(jpeg, resources):
  block = b"Photoshop 3.0\0"
  for code, data in resources.items():
    block += (
      b"8BIM" + struct.pack(">HHI", code, 0, len(data)) + data + bytes(len(data) % 2)
    )
  return jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + jpeg[2:]


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "tiff"])
@pytest.mark.parametrize("place", ["exif", "maker", "xmp", "photoshop", "text"])
def test_no_embedded_preview_survives(place, kind):
  thumbnail = saved("JPEG", RGB[:8, :8], comment="SECRET")
  notes = Image.Exif()
  notes.get_ifd(0x8769)[0x927C] = thumbnail
  text = PngImagePlugin.PngInfo()
  text.add_text("Raw profile type APP1", "SECRET")
  xmp = b'<x GImage:Data="SECRET"><xmp:Thumbnails><i>SECRET</i></xmp:Thumbnails></x>'
  data = {
    "exif": saved("JPEG", exif=exif_with_thumbnail(thumbnail)),
    "maker": saved("JPEG", exif=notes),
    "xmp": saved("JPEG", xmp=xmp),
    "photoshop": with_photoshop_block(saved("JPEG"), {0x40C: thumbnail}),
    "text": saved("PNG", pnginfo=text),
  }[place]
  assert b"SECRET" in data
  out = rewritten(data, kind)
  assert b"SECRET" not in out and "SECRET" not in str(files.read(out).metadata)


def test_captions_and_gamma_survive():
  resources = {0x40C: saved("JPEG"), 0x404: b"\x1c\x02\x78\x00\x05Hello"}
  out = rewritten(with_photoshop_block(saved("JPEG"), resources), "jpeg")
  assert IptcImagePlugin.getiptcinfo(Image.open(io.BytesIO(out))) == {
    (2, 120): b"Hello"
  }
  text = PngImagePlugin.PngInfo()
  text.add_text("Author", "Zoë 写真")
  text.add(b"gAMA", (45455).to_bytes(4))
  out = Image.open(io.BytesIO(rewritten(saved("PNG", pnginfo=text), "png")))
  assert out.text == {"Author": "Zoë 写真"} and out.info["gamma"] == 0.45455


@pytest.mark.parametrize(
  ("pixels", "kind", "words"),
  [
    (np.zeros((2, 2, 4), np.uint8), "jpeg", "transparency"),
    (np.zeros((2, 2, 3), np.float32), "png", "floats"),
    (np.zeros((1, 17_000, 3), np.uint8), "webp", "16383"),
  ],
)
def test_a_format_that_cannot_hold_the_photo_is_refused(pixels, kind, words):
  with pytest.raises(InputError, match=words):
    writing.encode(Photo(pixels), kind)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(
  tmp_path, monkeypatch
):
  def interrupt(_):
    raise KeyboardInterrupt

  writing.save(tmp_path / "a.png", b"old", overwrite=False)
  monkeypatch.setattr(os, "fsync", interrupt)
  for name in ("a.png", "b.png"):
    with pytest.raises(KeyboardInterrupt):
      writing.save(tmp_path / name, b"new", overwrite=True)
  assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"a.png": b"old"}
