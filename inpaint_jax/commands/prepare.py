"""Pack a data set or a folder of photos into TFDS ArrayRecord files."""

import argparse
from pathlib import Path

from inpaint_jax import atomic, errors


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add("dataset", metavar="DATASET_DIR", help="anything that data.path accepts")
  add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")
  add(
    "--size",
    type=int,
    metavar="PX",
    help="shrink larger photos to this short side, as JPEG (default: keep each file)",
  )
  add(
    "--split",
    default="official",
    metavar="NAME",
    help="CelebAMask-HQ's split, official or mmt (default: %(default)s)",
  )


def run(args: argparse.Namespace) -> None:
  if args.size is not None and args.size < 8:
    raise errors.InputError(f"--size must be 8 or more, not {args.size}")

  from inpaint_jax.data import layouts, packing

  splits = layouts.read(layouts.as_path(args.dataset), args.split)
  with atomic.new_folder(args.output) as folder:
    manifest = packing.pack(splits, layouts.as_path(folder), args.size)
  for split, part in manifest["splits"].items():
    labels = "with" if part["labelled"] else "without"
    print(f"{split}: {part['count']} photos {labels} labels, {part['skipped']} skipped")
  print(f"wrote {args.output}; train on it with --config.data.path")
