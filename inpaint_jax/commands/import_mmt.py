"""Turn a checkpoint of the authors' MMT into a model folder."""

import argparse
from pathlib import Path

from inpaint_jax import errors


def add_arguments(parser: argparse.ArgumentParser) -> None:
  parser.add_argument("checkpoint", type=Path, help="the generator's .pth file")
  parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
  parser.add_argument("--overwrite", action="store_true", help="replace a model in DIR")


def run(args: argparse.Namespace) -> None:
  taken = any(
    (args.output / name).exists() for name in ("model.json", "weights.safetensors")
  )
  errors.require(
    args.overwrite or not taken,
    f"{args.output} already holds a model; --overwrite replaces it",
  )
  from inpaint_jax import import_mmt, storage
  from inpaint_jax.frozen import pth

  checkpoint = pth.read(args.checkpoint)
  storage.save_model(
    args.output, *import_mmt.translate(checkpoint, args.checkpoint.name)
  )
  print(f"wrote {args.output}")
