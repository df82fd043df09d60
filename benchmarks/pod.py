"""What the papers' full train steps need on a mesh of 32 devices.

python -m benchmarks.pod [CONFIG ...]

Each step is lowered for TPU. Without a TPU nothing can compile it, so memory and
traffic are the CPU compiler's, for the same mesh.
"""

import math
import re
import sys

import jax

from benchmarks import workloads
from inpaint_jax.model import stage_names

DEVICES = 32
_COLLECTIVE = re.compile(
  r" = (.*?) (?:all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)\("
)


def traffic(program: str) -> tuple[int, int]:
  """How many collectives a compiled program has, and the bytes of their results."""
  results = _COLLECTIVE.findall(program)
  arrays = re.findall(r"[a-z]+(\d+)\[([\d,]*)\]", " ".join(results))
  sizes = (
    int(bits) * math.prod(map(int, re.findall(r"\d+", dims))) for bits, dims in arrays
  )
  return len(results), sum(sizes) // 8


def main(names: list[str]) -> None:
  jax.config.update("jax_platforms", "cpu")
  jax.config.update("jax_num_cpu_devices", DEVICES)
  for name in names or ["celeba", "mmt_celeba"]:
    config = workloads.load_config(name, precision="bfloat16")
    for stage, title in enumerate(stage_names(config.model)):
      for config.shard_state in (False, True):
        train_step, state, arguments = workloads.training(config, stage, placed=False)
        traced = train_step.trace(state, *arguments)
        flops = traced.lower(lowering_platforms=("tpu",)).cost_analysis()["flops"]
        compiled = traced.lower().compile()
        memory, (count, size) = compiled.memory_analysis(), traffic(compiled.as_text())
        print(
          f"{name} {title}, shard_state={config.shard_state}: "
          f"{flops / 1e12:.1f} TFLOP; "
          f"a device holds {memory.argument_size_in_bytes / 1e6:.0f} MB and works in "
          f"{memory.temp_size_in_bytes / 1e6:.0f} MB; {count} collectives of "
          f"{size / 1e6:.0f} MB",
          flush=True,
        )


if __name__ == "__main__":
  main(sys.argv[1:])
