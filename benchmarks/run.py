"""Times training and filling, prints a table and writes JSON.

python -m benchmarks.run [PATTERN ...] [--precision P ...] [--batch N] [--json FILE]
"""

import argparse
import fnmatch
import json
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax

from benchmarks import commands, features, workloads
from benchmarks.workloads import Workload
from inpaint_jax import runtime

Row = dict[str, Any]
_ROUND_SECONDS = 0.3


def _seconds(workload: Workload, repeats: int = 1) -> float:
  began = time.perf_counter()
  for _ in range(repeats):
    result = workload.run()
  jax.block_until_ready(result)
  return (time.perf_counter() - began) / repeats


def measure(
  builders: Mapping[str, Callable[[], Workload]], rounds: int
) -> dict[str, Row]:
  """Medians over rounds in which every workload takes its turn, so drift hits all."""

  def build(name: str) -> tuple[Workload, float]:
    began = time.perf_counter()
    workload = builders[name]()
    _seconds(workload)
    return workload, time.perf_counter() - began

  built = {name: build(name) for name in builders}
  times: dict[str, list[float]] = {name: [] for name in built}
  for _ in range(rounds):
    for name, (workload, _) in built.items():
      repeats = int(_ROUND_SECONDS / min(times[name], default=1)) + 1
      times[name].append(_seconds(workload, repeats))
  rows = {}
  for name, (workload, start_up) in built.items():
    seconds = statistics.median(times[name])
    rows[name] = {
      "ms": seconds * 1e3,
      "images/s": workload.images / seconds,
      "GFLOP": workload.flops and workload.flops / 1e9,
      "GFLOP/s": workload.flops and workload.flops / seconds / 1e9,
      "% of matmul": None,
      "GiB": workload.memory and workload.memory / 2**30,
      "start-up s": start_up,
    }
  for name, row in rows.items():
    ceiling = rows.get(f"matmul {name.split()[-1]}")
    if ceiling and row["GFLOP/s"]:
      row["% of matmul"] = 100 * row["GFLOP/s"] / ceiling["GFLOP/s"]
  return rows


def show(rows: Mapping[str, Row]) -> None:
  print(f"{'':36}", *(f"{title:>12}" for title in next(iter(rows.values()))))
  for name, row in rows.items():
    print(f"{name:36}", *(f"{x:12.2f}" if x else " " * 12 for x in row.values()))


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("patterns", nargs="*", default=[""], help="such as train/mmt")
  parser.add_argument("--precision", nargs="+", default=["auto"])
  parser.add_argument("--batch", type=int, help="32, or 2 on a CPU")
  parser.add_argument("--rounds", type=int, default=5)
  parser.add_argument("--json", type=Path)
  args = parser.parse_args()
  runtime.keep_freed_memory()
  batch = args.batch or (2 if jax.default_backend() == "cpu" else 32)
  builders = {
    f"{name} {runtime.dtype(precision)}": builder
    for precision in args.precision
    for name, builder in workloads.catalogue(precision, batch).items()
  }
  builders |= commands.catalogue() | features.catalogue()
  builders = {
    name: builder
    for name, builder in builders.items()
    if any(
      fnmatch.fnmatch(name, f"{pattern}*") for pattern in ["matmul", *args.patterns]
    )
  }
  rows = measure(builders, args.rounds)
  machine = {
    "device": jax.devices()[0].device_kind,
    "jax": jax.__version__,
    "batch": batch,
  }
  print(machine)
  show(rows)
  if args.json:
    args.json.write_text(json.dumps(machine | {"rows": rows}, indent=2))


if __name__ == "__main__":
  main()
