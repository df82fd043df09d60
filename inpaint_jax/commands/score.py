"""Score filled pictures, from any model, against the true ones."""

import argparse
from pathlib import Path

from inpaint_jax import errors
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import catalog


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add("--truth", type=Path, required=True, metavar="DIR", help="the original photos")
  add("--filled", type=Path, required=True, metavar="DIR", help="fills, named alike")
  add(
    "--masks",
    type=Path,
    metavar="DIR",
    help="masks, named alike, or one for all: adds the scores by hole ratio",
  )
  add(
    "--metrics",
    default="psnr,ssim,l1",
    metavar="LIST",
    help=f"any of {','.join(catalog.CHOICES)} (default: %(default)s)",
  )
  add(
    "--json",
    type=Path,
    metavar="FILE",
    help="write the report here, and its Markdown and pictures beside it",
  )
  add("--invert", action="store_true", help="black is hole in the masks")
  add(
    "--composite",
    action="store_true",
    help="put the truth back outside the hole before scoring",
  )
  add("--batch-size", type=int, default=0, metavar="N", help="default: by picture size")
  for name in ("vgg", "lpips", "inception"):
    add(
      f"--{name}-weights", default="", metavar="FILE", help="in place of the download"
    )


def run(args: argparse.Namespace) -> int:
  names = catalog.choose(args.metrics.split(","))
  if args.batch_size < 0:
    raise InputError(f"--batch-size must be 1 or more, not {args.batch_size}")
  if (args.invert or args.composite) and not args.masks:
    raise InputError("--invert and --composite need --masks")
  for folder in (args.truth, args.filled):
    if not folder.is_dir():
      raise InputError(f"{folder}: no such folder")

  from etils import epath

  from inpaint_jax import runtime
  from inpaint_jax.evaluation import folders, report, scorer

  outputs = args.json and report.Files.beside(epath.Path(args.json))
  if outputs:
    outputs.check_free()
  runtime.enable_compile_cache()
  weights = scorer.WeightFiles(
    args.vgg_weights, args.lpips_weights, args.inception_weights
  )
  score = scorer.Scorer(names, weights)
  _refuse_missing(score.missing)

  inputs = folders.Folders(
    args.truth,
    args.filled,
    args.masks,
    args.invert,
    args.composite,
    skip=tuple(map(Path, outputs or ())),
  )
  result, examples = folders.score(inputs, score, errors.report, args.batch_size)
  print(report.markdown(result), end="")
  if outputs:
    report.write(result, examples, outputs)
  if (changed := result["protocol"]["changed_outside_hole"]) and not args.composite:
    errors.report(
      f"{changed} fills also differ from their truth outside the hole and were scored "
      "as they are; papers usually score with --composite",
      kind="note",
    )
  _refuse_missing(result["not_computed"])
  return 1 if result["left_out"] else 0


def _refuse_missing(reasons: dict[str, str]) -> None:
  for name, reason in reasons.items():
    raise InputError(f"{name} cannot be computed: {reason}")
