"""Every score that a report can hold: its title, and exactly which variant it is."""

from collections.abc import Sequence
from typing import NamedTuple

from inpaint_jax.errors import InputError


class Metric(NamedTuple):
  title: str
  digits: int
  variant: str
  network: str = ""


_INCEPTION = (
  "2048 pooled features of the 2015 TensorFlow Inception-v3, after a bilinear resize "
  "to 299 px without antialiasing"
)
_SVM = "scikit-learn's LinearSVC(dual=False), fitted to the features of FID"
_IOU = "intersection over union of all pixels, averaged over the classes that occur"

METRICS = {
  "psnr": Metric(
    "PSNR ↑",
    2,
    "dB, RGB, range 255, whole picture; mean over the pictures that differ from the "
    "truth, or 100 by convention if none does",
  ),
  "ssim": Metric(
    "SSIM ↑",
    4,
    "11x11 Gaussian window, sigma 1.5, border left out, range 255, population "
    "covariance, mean over RGB",
  ),
  "l1": Metric("L1 ↓", 4, "mean absolute error, whole picture, range 1"),
  "lpips": Metric("LPIPS ↓", 4, "version 0.1 on VGG-16, whole picture", "lpips"),
  "fid": Metric("FID ↓", 2, _INCEPTION, "inception"),
  "pids": Metric(
    "P-IDS ↑",
    4,
    f"share of fills rated more real than their truth by {_SVM}",
    "inception",
  ),
  "uids": Metric("U-IDS ↑", 4, f"error rate of {_SVM}", "inception"),
  "miou": Metric("mIoU ↑", 4, f"{_IOU}; whole picture"),
  "miou_hole": Metric("mIoU in hole ↑", 4, f"{_IOU}; hole only"),
  "psnr_of_mean": Metric("PSNR of mean ↑", 2, "PSNR of the 8-bit mean of the samples"),
  "diversity": Metric(
    "Diversity ↑",
    4,
    "mean absolute difference of successive samples in the hole, range 1",
  ),
  "diversity_lpips": Metric(
    "LPIPS diversity ↑", 4, "mean LPIPS of successive samples, whole picture"
  ),
}
# The others follow from labels or from several samples.
CHOICES = ("psnr", "ssim", "l1", "lpips", "fid", "pids", "uids")


def choose(names: Sequence[str]) -> tuple[str, ...]:
  """Checks a user's list of metrics, and puts it in the order of the report."""
  wanted = {str(name).strip().lower().replace("-", "") for name in names} - {""}
  unknown = sorted(wanted - set(CHOICES))
  if unknown or not wanted:
    fault = f"unknown metric {unknown[0]!r}" if unknown else "no metric was named"
    raise InputError(f"{fault}; choose from {', '.join(CHOICES)}")
  return tuple(name for name in CHOICES if name in wanted)
