"""The `inpaint-jax` command."""

import argparse
import importlib
from collections.abc import Sequence
from typing import NoReturn

from inpaint_jax import errors

COMMANDS = ("fill", "ui", "score", "masks", "prepare", "label", "import-mmt", "export")


class _Parser(argparse.ArgumentParser):
  def error(self, message: str) -> NoReturn:
    errors.report(f"{message} (see `{self.prog} --help`)")
    raise SystemExit(2)


def main(argv: Sequence[str] | None = None) -> int:
  parser = _Parser(prog="inpaint-jax", description="Image inpainting in JAX.")
  commands = parser.add_subparsers(required=True, metavar="COMMAND")
  for name in COMMANDS:
    module = importlib.import_module(f"inpaint_jax.commands.{name.replace('-', '_')}")
    command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
    module.add_arguments(command)
    command.set_defaults(run=module.run)
  args = parser.parse_args(argv)
  with errors.one_line_exit():
    return args.run(args) or 0
