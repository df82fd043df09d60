"""Trains the papers' main ablations at the `:small` scale, and prints one table.

python -m benchmarks.ablations [PATTERN ...] [--root DIR] -- --config.data.path=DIR ...

Flags after `--` go to every run. Repeating the command resumes.
"""

import argparse
import fnmatch
import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

CONFIGS = Path(__file__).parent.parent / "configs"
_DETR = "model.ct.detector_size=128 model.ct.instance_tokens="
_PLAIN = "model.mmt.edge_branch=False model.mmt.seg_branch=False"

# A name, then its config and the fields that it changes.
VARIANTS = {
  "transinpaint": f"celeba {_DETR}classes",
  "transinpaint-without-ct": f"celeba {_DETR}detr_queries",
  "transinpaint-without-tenet": f"celeba {_DETR}classes model.tenet.refiner=plain",
  "transinpaint-without-fsm": f"celeba {_DETR}classes model.tenet.fusion=conv",
  "mmt": "mmt_celeba",
  "mmt-seed-1": "mmt_celeba seed=1",
  "mmt-seed-2": "mmt_celeba seed=2",
  "mmt-without-branches": f"mmt_celeba {_PLAIN}",
  "mmt-res": "mmt_celeba model.mmt.bottleneck=res",
  "mmt-aot": "mmt_celeba model.mmt.bottleneck=aot",
  "hybrid": "hybrid_celeba",
}
# These change only the second stage, so they take a copy of the first from this run.
PRIORS = {
  "transinpaint-without-tenet": "transinpaint",
  "transinpaint-without-fsm": "transinpaint",
}
SCORES = ("psnr", "ssim", "lpips", "psnr_of_mean", "diversity")


@functools.cache
def train(name: str, root: Path, flags: tuple[str, ...]) -> dict[str, float]:
  if name in PRIORS and not (root / name).exists():
    train(PRIORS[name], root, flags)
    shutil.copytree(root / PRIORS[name] / "prior", root / name / "prior")
  config, *fields = VARIANTS[name].split()
  fields += ["eval.metrics=('psnr','ssim','lpips')"]
  fields += [] if config == "mmt_celeba" else ["eval.samples=8"]
  command = [sys.executable, "-m", "inpaint_jax.main", f"--workdir={root / name}"]
  command += [f"--config={CONFIGS / config}.py:small"]
  command += [f"--config.{field}" for field in fields]
  with (root / f"{name}.log").open("a") as log:
    if subprocess.run([*command, *flags], stdout=log, stderr=log).returncode:
      sys.exit(f"error: {name} failed; see {log.name}")
  return json.loads((root / name / "eval.json").read_text())


def main() -> None:
  cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'mmt*'")
  parser.add_argument("--root", type=Path, default=Path("runs/ablations"))
  args, flags = parser.parse_args(sys.argv[1:cut]), tuple(sys.argv[cut + 1 :])
  names = [n for n in VARIANTS if any(fnmatch.fnmatch(n, p) for p in args.patterns)]
  args.root.mkdir(parents=True, exist_ok=True)
  reports = [train(name, args.root, flags) for name in names]
  print(f"{'':28}", *(f"{score:>12}" for score in SCORES))
  for name, report in zip(names, reports, strict=True):
    cells = (f"{report[s]:12.4f}" if report.get(s) else " " * 12 for s in SCORES)
    print(f"{name:28}", *cells)


if __name__ == "__main__":
  main()
