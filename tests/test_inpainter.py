"""The promises of `Inpainter`, mostly on a stand-in model that is quick to compile."""

import dataclasses
import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from inpaint_jax import Inpainter, InputError, pictures, runtime


@dataclasses.dataclass(frozen=True)
class Careless:
  """Fills with the mean of what is known, plus a little of all that it was given."""

  size: int = 32
  leak: float = 0.05
  stochastic: bool = True

  def fill(self, variables, image, hole, keys, extras=False):
    known = ~hole[..., None]
    mean = (image * known).sum((1, 2)) / jnp.maximum(known.sum((1, 2)), 1)
    noise = jax.vmap(lambda key: jax.random.normal(key, image.shape[1:]))(keys[:, 0])
    guess = mean[:, None, None] + self.leak * (image + image[:, ::-1] + noise)
    return types.SimpleNamespace(
      image=jnp.where(known, image, guess)[:, None], extras={}
    )


@pytest.fixture(scope="module")
def inpainter():
  return Inpainter(Careless(), {})


@pytest.fixture(scope="module")
def averager():
  return Inpainter(Careless(leak=0), {})


def random_case(seed):
  rng = np.random.default_rng(seed)
  height, width = (2 ** rng.uniform(1, 9, 2)).astype(int)
  dtype = np.dtype(rng.choice(["u1", "u2", "f4"]))
  top = np.iinfo(dtype).max if dtype.kind == "u" else 1
  channels = [(), (1,), (2,), (3,), (4,)][seed % 5]
  image, other = (rng.random((2, height, width, *channels)) * top).astype(dtype)
  mask = Image.new("1", (width, height))
  for _ in range(3):
    ends = (rng.random((2, 2)) * (width, height)).ravel().tolist()
    ImageDraw.Draw(mask).line(ends, 1, int(rng.random() ** 2 * min(mask.size)) + 1)
  hole = np.array(mask) | (rng.random((height, width)) < 0.001)
  hole[0, 0], hole[-1, -1] = False, True
  return image, other, hole


@pytest.mark.filterwarnings("ignore:the hole covers")
@pytest.mark.parametrize("seed", range(60))
def test_only_the_hole_changes_and_what_it_hid_never_matters(inpainter, seed):
  image, other, hole = random_case(seed)
  scrambled, untouched = image.copy(), image.copy()
  scrambled[hole] = other[hole]
  if has_alpha := image.shape[2:] in ((2,), (4,)):
    scrambled[..., -1] = image[..., -1]
  filled = inpainter(image, hole)
  np.testing.assert_array_equal(image, untouched)
  np.testing.assert_array_equal(filled[~hole], image[~hole], strict=True)
  np.testing.assert_array_equal(inpainter(scrambled, hole), filled)
  assert (filled[hole] != image[hole]).any()
  assert not has_alpha or (filled[..., -1] == image[..., -1]).all()


@pytest.mark.filterwarnings("ignore:the hole covers")
@pytest.mark.parametrize("seed", range(30))
def test_a_flat_photo_stays_flat_with_no_pixel_missed_and_no_dark_rim(averager, seed):
  _, _, hole = random_case(seed)
  image = np.full((*hole.shape, 3), (200, 30, 120), np.uint8)
  np.testing.assert_array_equal(averager(image, hole), image)


def test_batching_and_the_number_of_samples_change_no_sample(inpainter, monkeypatch):
  image, hole = data.astronaut()[:200, :300], np.eye(200, 300, dtype=bool)
  batched = Inpainter(Careless(), {}, batch_size=4)
  shapes, fill = set(), batched._fill[False]
  monkeypatch.setitem(
    batched._fill, False, lambda *xs: shapes.add(xs[0].shape) or fill(*xs)
  )
  first, second, _ = batched.samples(image, hole, 3, seed=5)
  np.testing.assert_allclose(first, inpainter(image, hole, seed=5), atol=1)
  np.testing.assert_allclose(
    second, inpainter.samples(image, hole, 2, seed=5)[1], atol=1
  )
  assert (first != second).any() and (first != inpainter(image, hole, seed=6)).any()
  batched(image[:20, :20], hole[:20, :20])
  assert len(shapes) == 2  # Each is compiled once: one view, and a full batch.


def test_a_large_hole_gets_the_grain_of_its_surroundings_without_a_seam():
  grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 40, (900, 900)), 1)
  image, hole = np.uint8(grain + 128), np.zeros((900, 900), bool)
  hole[250:650, 250:650] = True
  filled = Inpainter(Careless(64, leak=0), {})(image, hole).astype(float)
  assert filled[hole].std() == pytest.approx(grain.std(), rel=0.3)
  assert filled[hole].mean() == pytest.approx(127.5, abs=1)
  assert filled[250:256, 250:650].std() == pytest.approx(grain.std(), rel=0.3)


def test_transparency_is_the_hole_when_there_is_no_mask(inpainter):
  image = np.full((40, 50, 4), 255, np.uint8)
  image[10:20, 10:20] = 0
  filled = inpainter(image)
  assert filled[..., 3].min() == 255 and filled[..., :3].min() > 200


def test_the_colour_under_clear_pixels_is_kept_but_not_copied(inpainter):
  image, hole = np.full((30, 30, 4), 255, np.uint8), np.eye(30, dtype=bool)
  image[:10, 15:] = 9, 9, 9, 0
  other = image.copy()
  other[:10, 15:, :3] = 99
  assert (inpainter(image, hole)[:10, 15:, :3] == 9).all()
  np.testing.assert_array_equal(
    inpainter(image, hole)[hole], inpainter(other, hole)[hole]
  )


@pytest.mark.parametrize(("scale", "shift"), [(1 / 255, 0), (1.0, 0), (1 / 127.5, -1)])
def test_floats_are_filled_in_their_own_range(inpainter, scale, shift):
  image, hole = data.astronaut()[::8, ::8], np.eye(64, dtype=bool)
  floats = image * scale + shift
  floats[hole] = np.nan
  filled = inpainter(floats, hole.astype(np.int64))
  np.testing.assert_allclose((filled - shift) / scale, inpainter(image, hole), atol=1)


@pytest.mark.parametrize(
  ("mode", "expected"),
  [(mode, mode) for mode in ("L", "LA", "RGB", "RGBA", "I;16", "I", "F")]
  + [("1", "L"), ("P", "RGB"), ("CMYK", "RGB"), ("RGBa", "RGBA")],
)
def test_pil_images_come_back_as_pil_images(inpainter, mode, expected):
  image = Image.fromarray(data.camera()[::16, ::12])
  image = (image.convert("RGBA") if mode == "RGBa" else image).convert(mode)
  hole = np.eye(32, 43, dtype=bool)
  filled = inpainter(image, Image.fromarray(hole))
  assert filled.mode == expected
  np.testing.assert_array_equal(
    np.array(filled)[~hole], np.array(image.convert(expected))[~hole]
  )


def test_a_pil_image_is_turned_upright_and_keeps_its_profile(inpainter, tmp_path):
  exif = Image.Exif()
  exif[0x0112], exif[0x010F] = 6, "Maker"
  pixels, hole = data.astronaut()[:20, :30], np.eye(30, 20, dtype=bool)
  Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif, icc_profile=b"profile")
  filled = inpainter(Image.open(tmp_path / "a.png"), hole)
  np.testing.assert_array_equal(np.array(filled)[~hole], np.rot90(pixels, -1)[~hole])
  assert dict(filled.getexif()) == {0x010F: "Maker"}
  assert filled.info["icc_profile"] == b"profile"


@pytest.mark.parametrize(
  ("image", "options", "words"),
  [
    ("photo.png", {}, "PIL.Image.open"),
    (np.zeros((3, 8, 8)), {}, r"not \[3, 8, 8\]"),
    (np.zeros((0, 8)), {}, r"not \[0, 8\]"),
    (np.full((8, 8), -1), {}, "integers from -1"),
    (np.zeros((8, 8)), {"seed": -1}, "seed"),
    (np.zeros((8, 8)), {"dilate": 1.5}, "dilate"),
    (np.zeros((8, 8)), {"alpha_hole": "clear"}, "opaque"),
  ],
)
def test_bad_input_is_named(inpainter, image, options, words):
  with pytest.raises(InputError, match=words):
    inpainter(image, np.eye(8), **options)


def test_a_photo_of_the_models_size_gives_the_models_own_composite(tiny_mmt):
  real = Inpainter.load(tiny_mmt, precision="float32")
  image, hole = data.astronaut()[::16, ::16], np.tri(32, k=-12, dtype=bool)
  keys = jax.random.key(0)[None, None]
  floats = pictures.from_uint8(image)[None]
  output = runtime.jit(real.model.fill)(real.variables, floats, hole[None], keys)
  expected = pictures.to_uint8(np.asarray(output.image[0, 0]))
  np.testing.assert_array_equal(real(image, hole), expected)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
def test_48_megapixels_with_two_large_holes_fit_in_2_gib(tmp_path):
  Image.fromarray(np.tile(data.coffee(), (15, 14, 1))[:, :8000]).save(
    tmp_path / "a.jpg"
  )
  mask = Image.new("L", (8000, 6000))
  ImageDraw.Draw(mask).ellipse((500, 500, 3500, 3500), 255)
  ImageDraw.Draw(mask).rectangle((4500, 2500, 7500, 5500), 255)
  mask.save(tmp_path / "m.png")
  script = """
import pathlib
from inpaint_jax import cli
assert cli.main(["fill", "a.jpg", "m.png", "-o", "out.png"]) == 0
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
  kib = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
  assert int(kib) < 2 * 2**20
