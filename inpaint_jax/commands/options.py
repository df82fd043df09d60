"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
  from inpaint_jax.inpainter import Inpainter


def between(low: int, high: int) -> Callable[[str], int]:
  """An argparse type for a whole number in a range."""

  def integer(text: str) -> int:
    if not low <= int(text) <= high:
      raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
    return int(text)

  return integer


def add_model_arguments(
  parser: argparse.ArgumentParser, precision: str = "auto"
) -> None:
  """The options that `fill`, `ui` and `export` share."""
  add = parser.add_argument_group("model").add_argument
  add(
    "--model",
    metavar="M",
    help="a model folder, a work directory or hf://owner/name (default: the starter)",
  )
  add(
    "--precision",
    choices=("auto", "float32", "bfloat16"),
    default=precision,
    help="of the network's arithmetic (default: %(default)s)",
  )
  add(
    "--sampler",
    choices=("gibbs", "confidence"),
    help="how a prior is sampled: one token a step, or the surest first and faster",
  )
  add(
    "--top-k",
    type=between(1, 2**16),
    metavar="K",
    help="colours to sample a token from",
  )


def load_model(args: argparse.Namespace) -> "Inpainter":
  from inpaint_jax import runtime
  from inpaint_jax.inpainter import Inpainter

  runtime.enable_compile_cache()
  return Inpainter.load(
    args.model, precision=args.precision, sampler=args.sampler, top_k=args.top_k
  )
