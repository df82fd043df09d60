"""Faults that a user can fix, and how commands report them."""

import contextlib
import sys
from collections.abc import Iterator


class InputError(ValueError):
  """Bad input. The message names the bad value and the fix."""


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
