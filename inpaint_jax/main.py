"""Trains or evaluates a model.

python -m inpaint_jax.main --config=configs/celeba.py[:small] [--workdir=DIR]
    [--mode=train|eval] [--config.KEY=VALUE ...]
"""

import importlib.resources
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from absl import flags
from ml_collections import config_flags

from inpaint_jax import errors
from inpaint_jax.errors import InputError


def _define_flags() -> flags.FlagValues:
  values = flags.FlagValues()
  to: dict[str, Any] = {"flag_values": values, "module_name": __name__}
  flags.DEFINE_string("workdir", None, "The run's folder: runs/<config name>.", **to)
  flags.DEFINE_enum("mode", "train", ["train", "eval"], "train also resumes.", **to)
  flags.DEFINE_bool("distributed", False, "Join a cluster that JAX detects.", **to)
  flags.DEFINE_string("coordinator", "", "Or join process 0 at HOST:PORT.", **to)
  flags.DEFINE_integer("num_processes", 1, "With --coordinator.", lower_bound=1, **to)
  flags.DEFINE_integer("process_id", 0, "With --coordinator.", lower_bound=0, **to)
  return values


def _config_file(argument: str) -> tuple[str, str]:
  """The file and its `:variant`. A missing `configs/NAME.py` is the installed one."""
  stem, found, variant = argument.rpartition(".py")
  errors.require(found, f"--config={argument} is not a .py file")
  path = Path(stem + found)
  if not path.is_file() and path.parent == Path("configs"):
    shipped = Path(str(importlib.resources.files("inpaint_jax")), "configs", path.name)
    if shipped.is_file():
      errors.report(f"{path} is not here, so the installed {shipped} is used", "note")
      path = shipped
  errors.require(path.is_file(), f"--config: there is no file {path}")
  return str(path), variant


def parse(argv: Sequence[str]) -> tuple[flags.FlagValues, str]:
  """The flags, and the config's name, such as `celeba_small`."""
  argv, values = list(argv), _define_flags()
  if {"-h", "--help"} & set(argv):
    print(__doc__, values.module_help(__name__).partition(":")[2], sep="")
    raise SystemExit(0)
  if "--config" in argv[:-1]:
    at = argv.index("--config")
    argv[at : at + 2] = [f"--config={argv[at + 1]}"]
  given = [argument for argument in argv if argument.startswith("--config=")]
  errors.require(len(given) == 1, "give one config, such as --config=configs/demo.py")
  path, variant = _config_file(given[0].removeprefix("--config="))
  argv = ["main", f"--config={path}{variant}", *(a for a in argv if a not in given)]
  config_flags.DEFINE_config_file("config", flag_values=values, sys_argv=argv)
  try:
    _, *stray = values(argv)
  except (flags.Error, AttributeError, KeyError, TypeError, ValueError) as error:
    raise InputError(str(error).strip("\"'")) from None
  errors.require(not stray, f"{' '.join(stray)}: an option is written --name=value")
  return values, Path(path).stem + variant.replace(":", "_")


def _leave_cluster(message: object, status: int) -> NoReturn:
  """Exits at once. An orderly exit would wait for peers that may never come."""
  errors.report(message)
  os._exit(status)


def _unless_orbax_gave_up(unraisable: Any) -> None:
  """When one array of a checkpoint fails, each of the others prints a trace."""
  if str(unraisable.exc_value) != "Event loop is closed":
    sys.__unraisablehook__(unraisable)


def _run(values: flags.FlagValues, name: str) -> int:
  import jax
  from etils import epath

  from inpaint_jax import runtime
  from inpaint_jax.evaluation import report
  from inpaint_jax.training import processes, stages

  processes.join(
    values.distributed, values.coordinator, values.num_processes, values.process_id
  )
  runtime.enable_compile_cache()
  runtime.keep_freed_memory()
  logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs what it raises.
  sys.unraisablehook = _unless_orbax_gave_up
  workdir = epath.Path(values.workdir or f"runs/{name}").expanduser().resolve()
  try:
    mode = stages.train if values.mode == "train" else stages.evaluate
    scores = mode(values.config, workdir)
  except processes.Stopped as stopped:
    errors.report(stopped, "stopped")
    return 128 + signal.SIGTERM
  except (InputError, OSError) as error:
    if jax.process_count() > 1:
      _leave_cluster(error, 1)
    raise
  except jax.errors.JaxRuntimeError as error:
    cause = str(error).partition("\n")[0]
    if "RESOURCE_EXHAUSTED" in cause:
      advice = "lower batch_size, or set accumulate or remat"
      _leave_cluster(f"the device is out of memory; {advice} ({cause})", 1)
    if jax.process_count() > 1:
      _leave_cluster(f"lost a peer process; repeat the command to resume ({cause})", 1)
    raise
  if processes.is_first():
    print(report.markdown(scores))
  return 0


def main(argv: Sequence[str] | None = None) -> int:
  with errors.one_line_exit():
    return _run(*parse(sys.argv[1:] if argv is None else argv))


if __name__ == "__main__":
  sys.exit(main())
