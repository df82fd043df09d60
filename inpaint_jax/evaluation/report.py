"""One report, as JSON, Markdown and pictures."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath

from inpaint_jax import atomic
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import catalog, figures, tally
from inpaint_jax.evaluation.scorer import Scorer

Report = dict[str, Any]


class Files(NamedTuple):
  json: epath.Path
  markdown: epath.Path
  plot: epath.Path
  examples: epath.Path

  @classmethod
  def beside(cls, path: epath.Path) -> Files:
    endings = (".md", "_by_ratio.png", "_examples.png")
    return cls(path, *(path.parent / (path.stem + ending) for ending in endings))

  def check_free(self) -> None:
    """For local files. Only an earlier report, or an empty file, may be replaced."""
    if self.json in self[1:]:
      raise InputError(f"{self.json} is the Markdown's name; give a name in .json")
    for path in map(Path, self):
      if not os.path.lexists(path):
        continue
      plain = path.is_file() and not path.is_symlink()
      if not plain or (path.stat().st_size and not _is_report(self.json)):
        raise InputError(f"{path} exists and is no earlier report; choose another name")
    folder = next(p for p in Path(self.json).absolute().parents if p.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
      raise InputError(
        f"{self.json} cannot be written, as {folder} is no writable folder"
      )


def build(totals: tally.Tally, scorer: Scorer, protocol: Mapping[str, Any]) -> Report:
  report = totals.summary()
  missing = {
    name: "it needs two pictures or more" for name in scorer.names if name not in report
  }
  return report | {
    "not_computed": scorer.missing | missing,
    "protocol": {
      **protocol,
      "intervals": f"{tally.CONFIDENCE:.0%}, Student's t over pictures",
      "metrics": {n: m.variant for n, m in catalog.METRICS.items() if n in report},
      "metric_weights_sha256": scorer.hashes(),
    },
  }


def write(report: Report, examples: Sequence[figures.Example], files: Files) -> None:
  """Replaces each file whole, and removes a picture that this report lacks."""
  contents = {
    files.json: (json.dumps(report, indent=2, allow_nan=False) + "\n").encode(),
    files.markdown: markdown(report).encode(),
    files.plot: figures.plot(report) if report["by_hole_ratio"] else None,
    files.examples: figures.comparison(examples) if examples else None,
  }
  for path, content in contents.items():
    if content is None:
      path.unlink(missing_ok=True)
    else:
      atomic.write(path, content)


def markdown(report: Report) -> str:
  sections = {"Scores": scores_table(report)}
  if "paper" in report:
    sections[f"Beside the paper ({report['paper']['source']})"] = _paper_table(report)
  run = {key: report[key] for key in ("step", "process_count") if key in report}
  sections |= {
    "Not computed": _items(report["not_computed"]),
    "Left out": "\n".join(f"- {_text(fault)}" for fault in report.get("left_out", ())),
    "Protocol": _items(run | {"identical": report.get("identical") or None})
    + "\n"
    + _items(report["protocol"]),
  }
  parts = [
    f"## {title}\n\n{body.strip()}\n" for title, body in sections.items() if body
  ]
  return "\n".join(parts)


def scores_table(report: Report) -> str:
  """Means, with half the width of their confidence intervals."""
  names = [name for name in catalog.METRICS if name in report]

  def score(row: Report, name: str) -> str:
    text = _number(row.get(name), name)
    if name in row["intervals"]:
      low, high = row["intervals"][name]
      text += f" ± {_number((high - low) / 2, name)}"
    return text

  rows = [
    [mask, ratio, str(row["count"]), *(score(row, name) for name in names)]
    for mask, ratio, row in _rows(report)
  ]
  titles = [catalog.METRICS[name].title for name in names]
  return _table(["Masks", "Hole", "Pictures", *titles], rows)


def _rows(report: Report) -> Iterator[tuple[str, str, Report]]:
  groups = [(_text(mask), row) for mask, row in report["by_mask"].items()]
  if len(groups) != 1:
    # The overall row counts each picture once for every mask that it was given.
    count = sum(row["count"] for _, row in groups) or report["count"]
    groups.append(("**all**", report | {"count": count}))
  for mask, row in groups:
    yield mask, f"mean {row['hole_ratio']:.1%}" if "hole_ratio" in row else "-", row
    if len(row["by_hole_ratio"]) > 1:
      yield from (("", f"{k}%", part) for k, part in row["by_hole_ratio"].items())


def _paper_table(report: Report) -> str:
  rows = [
    [
      figure["mask"],
      catalog.METRICS[figure["metric"]].title,
      f"{figure['paper']:g}",
      _number(figure["here"], figure["metric"]),
      "no: " + "; ".join(why) if (why := figure["not_comparable"]) else "roughly",
    ]
    for figure in report["paper"]["figures"]
  ]
  return _table(["Masks", "Metric", "Paper", "Here", "Comparable"], rows)


def _number(value: float | None, metric: str) -> str:
  return "-" if value is None else f"{value:.{catalog.METRICS[metric].digits}f}"


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
  """Padded, so that it also reads well in a terminal."""
  lines = [titles, *rows]
  widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
  lines.insert(1, ["-" * width for width in widths])
  padded = (map(str.ljust, line, widths, strict=True) for line in lines)
  return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _items(fields: Mapping[str, Any], indent: str = "") -> str:
  lines = []
  for key, value in fields.items():
    if isinstance(value, Mapping) and value:
      lines += [f"{indent}- {_text(key)}:", _items(value, indent + "  ")]
    elif value not in (None, "", {}, []):
      text = ", ".join(map(str, value)) if isinstance(value, list) else value
      lines.append(f"{indent}- {_text(key)}: {_text(text)}")
  return "\n".join(lines)


def _text(value: object) -> str:
  """A file name or message that Markdown and terminals show as it is."""
  text = "".join(c if c.isprintable() else "\ufffd" for c in str(value))
  return re.sub(r"[\\`*\[\]<>|#~$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _is_report(path: epath.Path) -> bool:
  try:
    content = json.loads(path.read_bytes())
  except OSError, ValueError:
    return False
  return isinstance(content, dict) and {"protocol", "by_hole_ratio"} <= content.keys()
