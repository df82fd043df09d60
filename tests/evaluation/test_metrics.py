"""Each metric against scikit-image, SciPy or a value worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import linalg, stats
from skimage import data, restoration
from skimage import metrics as reference

from inpaint_jax.evaluation import distribution, metrics
from inpaint_jax.evaluation.tally import Tally
from inpaint_jax.photos import files, holes


def errors_against_scikit_image(truth, filled):
  psnr, ssim = (jax.jit(fn)(truth, filled) for fn in (metrics.psnr, metrics.ssim))
  original = {"gaussian_weights": True, "use_sample_covariance": False}
  expected = [
    (
      reference.peak_signal_noise_ratio(a, b),
      reference.structural_similarity(
        a, b, channel_axis=-1, data_range=255, **original
      ),
    )
    for a, b in zip(truth, filled, strict=True)
  ]
  return np.abs(np.stack([psnr, ssim], 1) - expected).max(0)


@pytest.mark.parametrize("height, width", [(11, 11), (97, 130)])
def test_psnr_and_ssim_match_scikit_image(height, width):
  photo = data.astronaut()[:height, 200 : 200 + width]
  white = np.full_like(photo, 255)
  noise = np.random.default_rng(0).integers(0, 256, photo.shape, np.uint8)
  pairs = [(photo, photo[::-1]), (photo, photo ^ 1), (white, white - noise % 2)]
  pairs += [(white, 0 * white), (0 * white, noise % 3), (noise, 255 - noise)]
  truth, filled = np.stack(pairs, 1)
  assert (errors_against_scikit_image(truth, filled) < [1e-3, 1e-4]).all()


@pytest.mark.slow
def test_psnr_and_ssim_match_scikit_image_on_real_fills(shared):
  paths = sorted((shared / "data/eval/images").iterdir())
  truth = np.stack([files.read_rgb(path) for path in paths])
  filled = []
  for photo, path in zip(truth, paths, strict=True):
    hole = holes.read_hole(path.parent.parent / "masks" / path.name)
    smooth = restoration.inpaint_biharmonic(photo, hole, channel_axis=-1)
    filled.append(np.rint(smooth * 255).astype(np.uint8))
  psnr, ssim = errors_against_scikit_image(truth, np.stack(filled))
  print(f"{len(paths)} pairs: PSNR within {psnr:.1e} dB, SSIM within {ssim:.1e}")
  assert len(paths) == 64 and psnr < 1e-3 and ssim < 1e-4


def test_l1_and_diversity_by_hand():
  samples = jnp.zeros((1, 3, 2, 2, 3), jnp.uint8).at[:, 1, 0].set(51)
  hole = jnp.array([[[True, False], [True, False]]])
  assert metrics.l1(samples[:, 0], samples[:, 1]) == pytest.approx(0.1)
  assert metrics.diversity(samples, hole) == pytest.approx(0.1)
  assert metrics.diversity(samples, hole & False) == 0


def test_miou_pools_pixels_and_ignores_void_and_absent_classes():
  label = jnp.array([[[0, 0, 1, 255]], [[1, 1, 1, 1]]], jnp.uint8)
  predicted = jnp.array([[[0, 1, 1, 2]], [[1, 1, 1, 1]]])
  counts = np.asarray(metrics.overlap(label, predicted, 4, jnp.ones(label.shape, bool)))
  totals = Tally(())
  for row in range(2):
    totals.add({"miou": counts}, row)
  assert totals.summary()["miou"] == pytest.approx((1 / 2 + 5 / 6) / 2)


@pytest.mark.parametrize("count", [40, 2500])
def test_frechet_distance_matches_the_matrix_square_root(count):
  rng = np.random.default_rng(0)
  a, b = (rng.normal(i, 1, (count, 16)) @ rng.normal(size=(16, 16)) for i in (0, 0.2))
  first, second = np.cov(a.T), np.cov(b.T)
  spread = np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
  expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + spread
  assert distribution.frechet_distance(list(a), list(b)) == pytest.approx(expected)


def test_frechet_distance_is_exact_with_fewer_pictures_than_features():
  a = np.random.default_rng(0).normal(size=(5, 2048))
  assert distribution.frechet_distance(list(a), list(a)) == pytest.approx(0, abs=1e-8)
  moved = distribution.frechet_distance(list(a), list(a + 0.5))
  assert moved == pytest.approx(2048 / 4)


@pytest.mark.slow
@pytest.mark.parametrize("count", [200, 3000])
def test_frechet_distance_matches_pytorch_fid(count, monkeypatch):
  pytest.importorskip("torchvision")
  theirs = pytest.importorskip("pytorch_fid.fid_score").calculate_frechet_distance
  sqrtm = linalg.sqrtm  # Their call has an argument that SciPy has dropped.
  monkeypatch.setattr(linalg, "sqrtm", lambda x, disp: (sqrtm(x), None))
  rng = np.random.default_rng(0)
  mixing = rng.normal(size=(2048, 2048)) / 45
  a, b = ((rng.normal(i, 1, (count, 2048)) @ mixing).clip(0) for i in (0, 0.1))
  expected = theirs(a.mean(0), np.cov(a.T), b.mean(0), np.cov(b.T))
  found = distribution.frechet_distance(list(a), list(b))
  print(f"{count} features: {found:.6f} against {expected:.6f}")
  assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shift", [0.0, 1.0, 20.0])
def test_ids_follow_the_overlap_of_two_gaussians(shift):
  real, filled = np.random.default_rng(0).normal(size=(2, 4000, 3))
  filled[:, 0] += shift
  found = distribution.discriminative_scores(list(real), list(filled))
  expected = stats.norm.cdf([-shift / np.sqrt(2), -shift / 2])
  np.testing.assert_allclose(found, expected, atol=0.025)


def test_intervals_are_students_and_untouched_pictures_stay_out_of_psnr():
  psnr = np.array([20, 31, 24, np.inf], np.float32)
  totals = Tally(("psnr",))
  for row, ratio in enumerate([0.1, 0.3, 0.3001, 0]):
    totals.add({"psnr": psnr}, row, "strokes", ratio)
  summary = totals.summary()
  assert (summary["count"], summary["psnr"], summary["identical"]) == (4, 25, 1)
  expected = stats.t.interval(0.95, 2, 25, stats.sem(psnr[:3]))
  assert summary["intervals"]["psnr"] == pytest.approx(expected)
  counts = {name: row["count"] for name, row in summary["by_hole_ratio"].items()}
  assert counts == {"0-10": 2, "20-30": 1, "30-40": 1}
