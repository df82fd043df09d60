"""Give photos segmentation labels, made by a Hugging Face model, for training MMT."""

import argparse
from pathlib import Path

# The one DeepLabv3+, the model of MMT's paper, that `transformers` has weights for.
SEGMENTER = "google/deeplabv3_mobilenet_v2_1.0_513"


def add_arguments(parser: argparse.ArgumentParser) -> None:
  add = parser.add_argument
  add("photos", type=Path, metavar="PHOTO_DIR", help="a folder or an unpacked data set")
  add(
    "-o",
    "--output",
    type=Path,
    required=True,
    metavar="DIR",
    help="gets labels/, and images/ with links to the photos; repeat to resume",
  )
  add(
    "--segmenter",
    default=SEGMENTER,
    metavar="NAME",
    help="a semantic-segmentation model's name or folder (default: %(default)s)",
  )


def run(args: argparse.Namespace) -> None:
  from inpaint_jax.data import labelling, segmenter

  job = labelling.plan(args.photos, args.output, args.segmenter)
  model = segmenter.load(args.segmenter)
  counts = labelling.run(job, model)
  print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
  print(
    f"train with --config.data.path={job.out} "
    f"--config.model.mmt.classes={len(model.classes)}"
  )
