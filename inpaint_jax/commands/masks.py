"""Write the masks of a protocol as PNG files. White is hole."""

import argparse
from pathlib import Path

from inpaint_jax import atomic, errors

_MOST = 10_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add(
    "--protocol",
    required=True,
    metavar="NAME",
    help="center, ratio-30-40, lama-thick, mat-large, mixed, ..., or a folder of masks",
  )
  add("--count", type=int, required=True, metavar="N")
  add("--size", type=int, default=256, metavar="PX", help="default: %(default)s")
  add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
  add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")


def run(args: argparse.Namespace) -> None:
  if not 1 <= args.count <= _MOST:
    raise errors.InputError(f"--count must be from 1 to {_MOST:,}, not {args.count}")

  import numpy as np
  import tqdm
  from PIL import Image

  from inpaint_jax import masks

  masks.check(args.protocol, args.size)
  digits, area = max(len(str(args.count - 1)), 5), 0.0
  with atomic.new_folder(args.output) as folder:
    for index in tqdm.trange(args.count, unit="mask", disable=None):
      hole = masks.numbered(args.protocol, args.size, args.seed, index)
      area += np.count_nonzero(hole) / hole.size / args.count
      picture = Image.fromarray(hole * np.uint8(255))
      picture.save(folder / f"{index:0{digits}d}.png", compress_level=3)
  print(f"wrote {args.count} masks to {args.output}; mean hole area {area:.1%}")
