"""The two pictures of a report: scores against hole ratio, and example fills."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from inpaint_jax import pictures
from inpaint_jax.evaluation import catalog

Example = list[np.ndarray]

EXAMPLES = 8
_TILE = 256
_SAMPLES = 4
_LINES = 10  # As many as matplotlib has colours; more mask types are drawn as one.


def example(
  truth: UInt8[np.ndarray, "h w 3"],
  samples: UInt8[np.ndarray, "n h w 3"],
  hole: Bool[np.ndarray, "h w"] | None,
) -> Example:
  """One row of the comparison: the photo with a white hole, its fills, the truth."""
  masked = [] if hole is None else [np.where(hole[..., None], np.uint8(255), truth)]
  return [_tile(x) for x in (*masked, *samples[:_SAMPLES], truth)]


def comparison(examples: Sequence[Example]) -> bytes:
  return pictures.png_bytes(pictures.grid(examples))


def plot(report: Mapping[str, Any]) -> bytes:
  """One panel for each metric and one line for each mask type, with its intervals."""
  from matplotlib import figure, ticker

  lines = report["by_mask"] if len(report["by_mask"]) <= _LINES else {"all": report}
  names = [name for name in catalog.METRICS if name in report]
  columns = min(max(len(names), 1), 3)
  rows = max(-(-len(names) // columns), 1)
  page = figure.Figure((3.6 * columns, 2.8 * rows + 0.5), dpi=120, layout="constrained")
  handles = {}
  for place, name in enumerate(names, 1):
    axes = page.add_subplot(rows, columns, place)
    axes.set(title=catalog.METRICS[name].title, xlabel="hole ratio")
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    series = {label: _points(line, name) for label, line in lines.items()}
    if not any(len(points) for points in series.values()):
      series = {"all": _points(report, name)}
    for label, points in series.items():
      colour = f"C{list(lines).index(label)}" if label in lines else "black"
      bars = axes.errorbar(*points.T, marker="o", capsize=3, color=colour)
      handles[label] = bars.lines[0]
    axes.set_xlim(0, min(axes.get_xlim()[1] + 0.05, 1))
  labels = [
    label.encode(errors="replace").decode().replace("$", r"\$") for label in handles
  ]
  page.legend(
    handles.values(),
    labels,
    loc="outside lower center",
    ncols=columns + 1,
    frameon=False,
  )
  buffer = io.BytesIO()
  with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Glyph .* missing")
    page.savefig(buffer, format="png")
  return buffer.getvalue()


def _points(line: Mapping[str, Any], name: str) -> np.ndarray:
  """Rows of (mean hole ratio, score, half of its interval)."""
  points = [
    (row["hole_ratio"], row[name], np.ptp(row["intervals"].get(name, 0)) / 2)
    for row in line["by_hole_ratio"].values()
    if name in row
  ]
  return np.array(points).reshape(-1, 3)


def _tile(picture: np.ndarray) -> np.ndarray:
  """The picture fitted into a square, so that any sizes line up."""
  height, width = picture.shape[:2]
  scale = _TILE / max(height, width)
  size = max(round(width * scale), 1), max(round(height * scale), 1)
  method = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.LANCZOS
  tile = Image.new("RGB", (_TILE, _TILE), "white")
  corner = (_TILE - size[0]) // 2, (_TILE - size[1]) // 2
  tile.paste(Image.fromarray(picture).resize(size, method), corner)
  return np.asarray(tile)
