"""Checks an accelerator against the CPU, and bfloat16 against float32.

python -m benchmarks.agreement CONFIG   # such as mmt_celeba or celeba:small
"""

import sys
from typing import Any

import jax
import numpy as np

from benchmarks import workloads
from inpaint_jax import runtime
from inpaint_jax.model import Model, stage_names
from inpaint_jax.training import step

STEPS = 200


def _fill_error(name: str) -> float:
  model = Model.build(workloads.load_config(name).model.to_dict())
  batch, keys = workloads.batch_of(1, model.size), np.zeros((1, 1, 2), np.uint32)
  image = np.float32(batch["image"] / 127.5 - 1)
  arguments = workloads.variables_of(model), image, batch["hole"], keys

  def fill(variables: Any, image: Any, hole: Any, keys: Any) -> Any:
    return model.fill(variables, image, hole, jax.random.wrap_key_data(keys)).image

  here, there = (
    np.asarray(jax.jit(fill)(*jax.device_put(arguments, device)))
    for device in (jax.devices()[0], jax.devices("cpu")[0])
  )
  return float(np.abs(here - there).max())


def _losses(name: str, stage: int, precision: str) -> np.ndarray:
  config = workloads.load_config(name, precision=precision, batch_size=4, steps=STEPS)
  train_step, state, arguments = workloads.training(config, stage)
  rows = []
  for _ in range(STEPS):
    state, metrics = train_step(state, *arguments)
    rows.append([metrics["loss"], metrics["gradient_norm"]])
  assert not state.skipped, f"{state.skipped} steps in {precision} were not finite"
  return np.array(rows)


def _first_on_cpu(name: str, stage: int) -> np.ndarray:
  config = workloads.load_config(name, precision="float32", batch_size=4, steps=STEPS)
  _, state, arguments = workloads.training(config, stage)
  task = workloads.tasks.tasks(Model.build(config.model.to_dict()), config)[stage]
  mesh = jax.sharding.Mesh(jax.devices("cpu")[:1], ("data",))
  train_step = step.compile_step(task, config, state, mesh)
  _, metrics = train_step(*jax.device_get((state, *arguments[:-1])), arguments[-1])
  return np.array([metrics["loss"], metrics["gradient_norm"]])


def main(name: str) -> None:
  runtime.enable_compile_cache()
  print(f"{name}: a fill differs from the CPU's by {_fill_error(name):.1e}", flush=True)
  for stage, title in enumerate(stage_names(workloads.load_config(name).model)):
    wide, narrow = (_losses(name, stage, p) for p in ("float32", "bfloat16"))
    loss, norm = np.abs(wide[0] / _first_on_cpu(name, stage) - 1)
    print(
      f"{name} {title}: the first loss and gradient norm differ from the CPU's by "
      f"{loss:.1e} and {norm:.1e}; the loss falls from {wide[0, 0]:.4g} to "
      f"{wide[-20:, 0].mean():.4g} in float32 and "
      f"{narrow[-20:, 0].mean():.4g} in bfloat16",
      flush=True,
    )


if __name__ == "__main__":
  main(sys.argv[1])
