"""Brush and fill holes in the browser. The page is served to this machine only."""

import argparse
import importlib.util

from inpaint_jax.commands import options
from inpaint_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
  parser.add_argument(
    "--port",
    type=options.between(0, 65535),
    default=7860,
    metavar="N",
    help="0 picks a free one (default: %(default)s)",
  )
  options.add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
  if importlib.util.find_spec("flask") is None:
    raise InputError("the page needs the extra: pip install '.[ui]'")
  from inpaint_jax.ui import server

  listening = server.listen(options.load_model(args), args.port)
  print(f"Open http://127.0.0.1:{listening.port}/ (Ctrl+C stops it)", flush=True)
  listening.serve_forever()
