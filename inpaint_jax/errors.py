"""Faults that a user can fix, and how commands report them."""

import contextlib
import sys
from collections.abc import Collection, Iterator


class InputError(ValueError):
  """Bad input. The message names the bad value and the fix."""


def require(condition: object, message: str) -> None:
  if not condition:
    raise InputError(message)


def check_choice(name: str, value: object, choices: Collection) -> None:
  listed = ", ".join(map(str, choices))
  require(value in choices, f"{name} is {value!r}, which is not one of {listed}")


def report(message: object, kind: str = "error") -> None:
  """Writes one line to standard error."""
  print(f"{kind}: {' '.join(str(message).splitlines())}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def one_line_exit() -> Iterator[None]:
  """Turns a user's fault into one line and a non-zero exit. Bugs keep their trace."""
  try:
    yield
  except (InputError, OSError) as error:
    report(error)
    raise SystemExit(1) from None
  except KeyboardInterrupt:
    raise SystemExit(130) from None
