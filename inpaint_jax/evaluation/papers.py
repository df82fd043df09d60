"""The papers' figures, and the reasons why a run's may not be comparable."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from inpaint_jax import errors

_SIZE = 256


class Paper(NamedTuple):
  source: str
  data: str
  figures: dict[str, dict[str, float]]  # By our nearest protocol, then by metric.
  images: int | None = None


def _transinpaint(lpips: float, fid: float, ssim: float) -> dict[str, dict[str, float]]:
  return {"center": {"ssim": ssim, "lpips": lpips, "fid": fid}}


def _mmt(psnr: float, ssim: float, fid: float) -> dict[str, float]:
  return {"psnr": psnr, "ssim": ssim, "fid": fid}


_TRANSINPAINT = "TransInpaint, Table 1"
PAPERS = {
  "transinpaint/celeba": Paper(
    _TRANSINPAINT, "celeba_hq", _transinpaint(0.079, 4.46, 0.941)
  ),
  "transinpaint/places2": Paper(
    _TRANSINPAINT, "places2", _transinpaint(0.104, 8.05, 0.884)
  ),
  "transinpaint/imagenet": Paper(
    _TRANSINPAINT, "imagenet", _transinpaint(0.115, 9.93, 0.834), images=1000
  ),
  "mmt/celeba": Paper(
    "MMT, Tables 1 and 5",
    "celeba_hq",
    {
      "center": _mmt(26.70, 0.92, 11.40) | {"miou": 0.6713},
      "ratio-10-20": _mmt(29.94, 0.97, 6.47),
      "ratio-30-40": _mmt(26.88, 0.95, 9.32),
      "ratio-50-60": _mmt(25.12, 0.93, 11.61),
    },
  ),
  "mmt/ost": Paper(
    "MMT, Table 2",
    "ost",
    {"center": _mmt(21.84, 0.77, 40.15), "irregular": _mmt(23.15, 0.82, 35.77)},
    images=300,
  ),
  "mmt/cityscapes": Paper(
    "MMT, Table 2",
    "cityscapes",
    {"center-96": _mmt(26.13, 0.88, 17.52), "irregular": _mmt(20.43, 0.79, 33.45)},
    images=500,
  ),
}
_UNSTATED = {
  "ssim": "SSIM variant unstated",
  "lpips": "LPIPS network unstated",
  "fid": "FID set-up unstated",
  "miou": "mIoU region unstated",
}


def check(key: str) -> None:
  if key:
    errors.check_choice("eval.paper", key, PAPERS)


def compare(key: str, report: Mapping[str, Any]) -> dict[str, Any]:
  """Each figure of the paper beside the report's, with what sets the two apart."""
  paper, protocol = PAPERS[key], report["protocol"]
  held_out, general = protocol["data"]["eval_count"], []
  if protocol["data"].get("layout") != paper.data:
    general.append("other data")
  if protocol["size"] != _SIZE:
    general.append(f"{protocol['size']} px, not {_SIZE}")
  if paper.images not in (None, report["count"]):
    general.append(f"{report['count']} images, not {paper.images}")
  elif report["count"] < held_out and not paper.images:
    general.append(f"{report['count']} of {held_out} images")

  rows = []
  for mask, figures in paper.figures.items():
    caveats = list(general)
    if not mask.startswith("center"):
      caveats.append("other masks")
    elif paper.source == _TRANSINPAINT:
      caveats.append("hole size unstated")
    for metric, value in figures.items():
      here = report["by_mask"].get(mask, {}).get(metric)
      reasons = [*caveats, _UNSTATED[metric]] if metric in _UNSTATED else caveats
      row = {"mask": mask, "metric": metric, "paper": value, "here": here}
      rows.append(row | {"not_comparable": reasons})
  return {"source": paper.source, "figures": rows}
