"""Fill the holes of a photo, or of a folder of photos."""

import argparse
import collections
import functools
import os
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from inpaint_jax import errors
from inpaint_jax.commands.options import add_model_arguments, between, load_model
from inpaint_jax.errors import InputError

if TYPE_CHECKING:
  from inpaint_jax.inpainter import Inpainter
  from inpaint_jax.photos.pairs import Pair

_EXTRAS = ("prior", "coarse", "edges", "segmentation")


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add("image", type=Path, metavar="IMAGE", help="a photo, or a folder of photos")
  add(
    "mask",
    type=Path,
    nargs="?",
    metavar="MASK",
    help="white is hole; a file or a folder (default: the photo's transparent pixels, "
    "or in a folder the files named like photo_mask001.png)",
  )
  add("-o", "--output", required=True, metavar="OUT", help="a file or a folder")
  add("--overwrite", action="store_true", help="replace files that exist")
  add(
    "--format",
    choices=("png", "jpg", "webp", "tif"),
    help="of the files in an output folder (default: png)",
  )
  add(
    "--quality",
    type=between(1, 100),
    metavar="Q",
    help="of JPEG (default: 95) and WebP (default: lossless)",
  )
  add(
    "--samples",
    type=between(1, 1000),
    default=1,
    metavar="N",
    help="write N different fills, as NAME_1 to NAME_N",
  )
  add("--seed", type=between(0, 2**32 - 1), default=0, metavar="S", help="default: 0")
  add(
    "--extras",
    action="store_true",
    help="also write the model's prior, or its edges and segmentation, as "
    "NAME_edges.png and so on",
  )
  add(
    "--whole",
    action="store_true",
    help="show the model the whole photo, not crops; for models of aligned faces",
  )
  add = parser.add_argument_group("mask").add_argument
  add("--invert", action="store_true", help="black is hole")
  add("--dilate", type=between(0, 1000), default=0, metavar="PX", help="grow the hole")
  add(
    "--alpha-hole",
    choices=("opaque", "transparent"),
    help="which part of a mask with transparency is the hole",
  )
  add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
  from tqdm import tqdm

  jobs, faults = _jobs(args)
  # A bad file is reported without waiting for JAX; a bad model ends the whole batch.
  inpainter = functools.cache(lambda: _load_or_exit(args))
  if args.samples > 1 and jobs and not inpainter().model.stochastic:
    errors.report("this model gives one fill for a hole, so one is written", "warning")
    args.samples = 1
  jobs, clashes = _without_clashes(jobs, args)
  for fault in (faults := faults + clashes):
    errors.report(fault)

  failed = len(faults)
  layout = "{l_bar}{bar}| {n:.1f}/{total} photos [{elapsed}<{remaining}]"
  with tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar:

    def say(message: object, kind: str = "error") -> None:
      with tqdm.external_write_mode(sys.stderr):
        errors.report(message, kind)

    for done, (pair, output) in enumerate(jobs, 1):
      try:
        _fill(pair, output, args, inpainter, say, lambda x: bar.update(0.999 * x))
      except InputError as error:
        say(error)
        failed += 1
      bar.update(done - bar.n)
  if args.image.is_dir():
    total = len(jobs) + len(faults)
    print(f"Filled {total - failed} of {total} into {args.output}")
  return int(failed > 0)


def _load_or_exit(args: argparse.Namespace) -> "Inpainter":
  with errors.one_line_exit():
    return load_model(args)


def _jobs(args: argparse.Namespace) -> tuple[list[tuple["Pair", Path]], list[str]]:
  """Each pair with its output, and a message for each photo left without a mask."""
  from inpaint_jax.photos import pairs, writing

  output = Path(args.output)
  if not args.image.exists():
    raise InputError(f"{args.image}: no such file or folder")
  found, faults = pairs.pair(args.image, args.mask, [output] * output.is_dir())
  if not found and not faults:
    raise InputError(f"{args.image}: no photos in this folder, so no pairs to fill")

  named_as_folder = args.output.endswith(("/", os.sep)) or not output.suffix
  if output.is_dir() or (named_as_folder and not output.exists()):
    suffix = args.format or "png"
    return [(pair, output / f"{pair.name}.{suffix}") for pair in found], faults
  if args.image.is_dir() or len(found) > 1:
    raise InputError(f"{output}: several photos need a folder; end its name with a /")
  kind = writing.format_of(output)
  if args.format and writing.FORMATS[f".{args.format}"] != kind:
    raise InputError(f"{output} does not match --format {args.format}")
  return [(pair, output) for pair in found], faults


def _sample_paths(output: Path, samples: int) -> list[Path]:
  if samples == 1:
    return [output]
  return [output.with_stem(f"{output.stem}_{n}") for n in range(1, samples + 1)]


def _extra_path(sample: Path, name: str) -> Path:
  return sample.with_name(f"{sample.stem}_{name}.png")


def _without_clashes(
  jobs: list[tuple["Pair", Path]], args: argparse.Namespace
) -> tuple[list[tuple["Pair", Path]], list[str]]:
  """Drops the jobs that would write over another job's output, or over an input."""

  def key(path: Path) -> str:  # Some disks ignore case and the form of accents.
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()

  def written(output: Path) -> list[Path]:
    paths = _sample_paths(output, args.samples)
    return paths + [
      _extra_path(p, name) for p in paths for name in _EXTRAS * args.extras
    ]

  readers = collections.Counter(
    key(path) for pair, _ in jobs for path in (pair.image, pair.mask) if path
  )
  writers = collections.Counter(key(p) for _, output in jobs for p in written(output))
  kept, faults = [], []
  for pair, output in jobs:
    for path in written(output):
      in_place = key(path) == key(pair.image)  # Allowed, with --overwrite.
      if writers[key(path)] > 1 or readers[key(path)] > in_place:
        role = "another photo's output" if writers[key(path)] > 1 else "an input"
        faults.append(f"{pair.image}: its output {path} is also {role}")
        break
    else:
      kept.append((pair, output))
  return kept, faults


def _fill(
  pair: "Pair",
  output: Path,
  args: argparse.Namespace,
  inpainter: Callable[[], "Inpainter"],
  say: Callable[[str, str], None],
  progress: Callable[[float], object],
) -> None:
  from inpaint_jax.photos import files, holes, writing

  paths, kind = _sample_paths(output, args.samples), writing.format_of(output)
  for path in paths:
    writing.check_free(path, args.overwrite)
  photo = files.read(pair.image)
  mask = files.read(pair.mask) if pair.mask else None
  name = f"{pair.image} with {pair.mask}" if pair.mask else str(pair.image)
  with files.naming(name):
    hole = holes.find(
      photo,
      mask,
      invert=args.invert,
      dilate=args.dilate,
      alpha_hole=args.alpha_hole,
      tell=lambda note: say(f"{name}: {note}", "warning"),
    )
    del mask
    writing.check_fits(photo, kind, opaque_in=None if pair.mask else hole)
  fills = inpainter().fill(
    photo,
    hole,
    args.samples,
    seed=args.seed,
    opaque=pair.mask is None,
    whole=args.whole,
    extras=args.extras,
    progress=progress,
  )
  for path, (filled, extras) in zip(paths, fills, strict=True):
    with files.naming(str(path)):
      contents = {path: writing.encode(filled, kind, args.quality)}
    for extra, picture in extras.items():
      writing.check_free(_extra_path(path, extra), args.overwrite)
      contents[_extra_path(path, extra)] = writing.encode(files.Photo(picture), "png")
    for target, data in contents.items():
      writing.save(target, data, args.overwrite)
