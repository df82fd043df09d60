"""Files as people save them are read upright and whole, or refused by name."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageCms, ImageOps

from inpaint_jax.errors import InputError
from inpaint_jax.photos import files

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
RAMP = np.dstack(np.broadcast_arrays(*np.ogrid[:240:5, :256:4], 90)).astype(np.uint8)


def saved(image, kind, **options):
  stream = io.BytesIO()
  image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
  image.save(stream, kind, **options)
  return stream.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP"])
def test_content_decides_the_format_not_the_name(kind, tmp_path):
  path = tmp_path / "été 写真 [1].JPG"
  path.write_bytes(saved(RGB, kind, lossless=True))
  np.testing.assert_array_equal(files.read_rgb(path), RGB)


def test_a_replaced_file_is_read_afresh(tmp_path):
  for pixels in (RGB, 255 - RGB):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    np.testing.assert_array_equal(files.read_rgb(tmp_path / "a.png"), pixels)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(kind, orientation):
  exif = Image.Exif()
  exif[0x0112] = orientation
  options = {"WEBP": {"lossless": True}, "JPEG": {"quality": 99}}.get(kind, {})
  data = saved(RAMP, kind, exif=exif, **options)
  upright = ImageOps.exif_transpose(
    Image.open(io.BytesIO(saved(RAMP, "PNG", exif=exif)))
  )
  np.testing.assert_allclose(files.read_rgb(data), upright, atol=8 * (kind == "JPEG"))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_read_rgb_gives_the_colours_of_any_mode(mode):
  image = Image.fromarray(RGB).convert(mode)
  np.testing.assert_array_equal(
    files.read_rgb(saved(image, "PNG")), image.convert("RGB")
  )


def test_sixteen_bits_are_scaled_not_clipped():
  deep = saved(RGB[..., 0].astype(np.uint16) * 257, "PNG")
  np.testing.assert_array_equal(files.read_rgb(deep)[..., 1], RGB[..., 0])


def test_cmyk_without_a_profile_follows_the_plain_formula():
  inks = np.dstack([RGB, RGB[::-1, :, 0]])
  image = Image.frombytes("CMYK", (40, 24), inks.tobytes())
  expected = (255.0 - inks[..., :3]) * (255.0 - inks[..., 3:]) / 255
  np.testing.assert_allclose(
    files.read(saved(image, "TIFF")).pixels, expected, atol=0.51
  )


def test_cmyk_is_converted_through_its_profile_and_loses_it():
  data = pyvips.Image.new_from_array(RAMP).icc_transform("cmyk").jpegsave_buffer(Q=95)
  image = Image.open(io.BytesIO(data))
  expected = ImageCms.profileToProfile(
    image,
    io.BytesIO(image.info["icc_profile"]),
    ImageCms.createProfile("sRGB"),
    outputMode="RGB",
  )
  photo = files.read(data)
  # The two libraries' sRGB profiles differ a little; ignoring the profile is 20 off.
  assert np.abs(photo.pixels - np.asarray(expected, float)).mean() < 3
  assert photo.metadata.blocks["icc-profile-data"][16:20] == b"RGB "


def test_heic_is_upright_and_keeps_its_metadata(monkeypatch):
  heif = pytest.importorskip("pillow_heif")
  exif = Image.Exif()
  exif[0x0112], exif[0x010F] = 6, "Phone"
  profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
  stream = io.BytesIO()
  picture = heif.from_bytes("RGB", RAMP.shape[1::-1], RAMP.tobytes())
  picture.save(stream, quality=95, exif=exif.tobytes(), icc_profile=profile)
  photo = files.read(stream.getvalue())
  assert np.abs(photo.pixels - np.rot90(RAMP, -1).astype(int)).mean() < 3
  assert photo.metadata.blocks["icc-profile-data"] == profile
  assert b"Phone" in photo.metadata.blocks["exif-data"]
  with pytest.raises(InputError, match="cannot be read"):
    files.read(stream.getvalue()[:-100])
  monkeypatch.setitem(sys.modules, "pillow_heif", None)
  with pytest.raises(InputError, match=r"\[heic\]"):
    files.read(stream.getvalue())


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "TIFF", "PNG"])
def test_several_frames_are_refused_rather_than_dropped(kind):
  data = saved(RGB, kind, save_all=True, append_images=[Image.fromarray(255 - RGB)])
  with pytest.raises(InputError, match="2 frames"):
    files.read(data)
  assert files.read_rgb(data).shape == RGB.shape


@pytest.mark.parametrize("kind", ["TIFF", "MPO"])
def test_a_preview_is_not_a_second_frame(kind):
  data = saved(RGB, kind, save_all=True, append_images=[Image.fromarray(RGB[::4, ::4])])
  assert files.read(data).shape == (24, 40)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF"])
def test_a_truncated_file_is_refused(kind):
  data = saved(np.tile(RGB, (4, 4, 1)), kind)
  with pytest.raises(InputError, match=r"^x\.img: cannot be read"):
    files.read(data[: len(data) * 2 // 3], "x.img")


@pytest.mark.parametrize(
  ("data", "words"),
  [
    (b"", "empty"),
    (b"<html>Not found</html>", "not an image"),
    (b"2 2\n1 2\n3 4\n", "not an image"),
    (b"BMW service notes, which are not a bitmap", "cannot be read"),
    (b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "not an image"),
    (saved(np.int32(RGB[..., 0]), "TIFF"), "unsupported"),
  ],
  ids=["empty", "page", "table", "text", "svg", "int32"],
)
def test_other_files_are_refused(data, words):
  with pytest.raises(InputError, match=words):
    files.read(data)


def test_a_huge_picture_is_refused_from_its_header():
  data = bytearray(saved(RGB, "PNG"))
  data[16:24] = struct.pack(">II", 20_000, 20_000)
  data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
  with pytest.raises(InputError, match="20000x20000 is past the limit of 250"):
    files.read(bytes(data))
