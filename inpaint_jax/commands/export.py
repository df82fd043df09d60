"""Write a model as a jax.export artifact that runs without this package."""

import argparse
from pathlib import Path

from inpaint_jax.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add("-o", "--output", type=Path, required=True, metavar="FILE")
  add("--overwrite", action="store_true", help="replace the file if it exists")
  add(
    "--batch-size",
    type=options.between(1, 1024),
    default=1,
    metavar="N",
    help="pictures a call (default: 1)",
  )
  # What suits this machine may not suit the one that runs the artifact.
  options.add_model_arguments(parser, precision="float32")


def run(args: argparse.Namespace) -> None:
  from inpaint_jax.photos import writing

  writing.check_free(args.output, args.overwrite)
  from inpaint_jax import export

  inpainter = options.load_model(args)
  artifact = export.serialize(inpainter.model, inpainter.variables, args.batch_size)
  writing.save(args.output, artifact, args.overwrite)
  square = f"{args.batch_size}, {inpainter.model.size}, {inpainter.model.size}"
  print(
    f"Wrote {args.output} for {', '.join(export.PLATFORMS)}: "
    f"fill(image uint8[{square}, 3], hole bool[{square}], seed uint32)"
  )
