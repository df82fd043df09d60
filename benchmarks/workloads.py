"""The work that is timed: the papers' sizes, seeded weights and seeded pictures."""

import dataclasses
import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from inpaint_jax import Inpainter, hoisting, masks, ops, runtime, sharding
from inpaint_jax.frozen import convert, detr, vgg
from inpaint_jax.model import Model, Variables
from inpaint_jax.storage import formats
from inpaint_jax.training import step, tasks

CONFIGS = Path(__file__).parent.parent / "configs"


@dataclasses.dataclass
class Workload:
  run: Callable[[], Any]  # Its result is waited for.
  images: int = 1
  flops: float | None = None  # Of the plain form, so a fast path can pass 100%.
  memory: int | None = None  # Arguments and working memory, in bytes.


def load_config(name: str, **overrides: Any) -> ConfigDict:
  file, *scale = name.split(":")
  config = runpy.run_path(str(CONFIGS / f"{file}.py"))["get_config"](*scale)
  config.update_from_flattened_dict(overrides)
  return config


def seeded(template: Any) -> Any:
  """Arrays for a tree of shapes, from NumPy: `init` takes longer to compile."""
  shapes = {name: x.shape for name, x in formats.flatten(template).items()}
  weights = {k: x / 2 for k, x in convert.random_weights(shapes, 0).items()}
  return formats.unflatten_like(template, weights, "seeded weights")


def variables_of(model: Model) -> Variables:
  variables = seeded(jax.eval_shape(model.init, jax.random.key(0)))
  return variables | ({"detr": detr.random(0)} if model.detects else {})


def batch_of(count: int, size: int, protocol: str = "center") -> dict[str, np.ndarray]:
  """Smooth pictures, so that Canny meets as many edges as in a photo."""
  rng = np.random.default_rng(0)
  coarse = rng.uniform(0, 255, (count, size // 16, size // 16, 3)).astype(np.float32)
  return {
    "image": np.asarray(ops.resize(jnp.asarray(coarse), (size, size)), np.uint8),
    "hole": np.stack([masks.draw(protocol, size, rng) for _ in range(count)]),
    "label": rng.integers(0, 3, (count, size, size), np.uint8),
  }


def _flops(function: Any, *arguments: Any) -> float | None:
  if jax.default_backend() != "cpu":  # Only the CPU client analyses lowered programs.
    return None
  lowered = function.trace(*arguments).lower(lowering_platforms=("tpu",))
  return lowered.cost_analysis()["flops"]


def matmul(precision: str) -> Workload:
  n = 2048 if jax.default_backend() == "cpu" else 8192
  x = jax.random.normal(jax.random.key(0), (n, n), runtime.dtype(precision))
  product = runtime.jit(lambda a, b: ops.einsum("ij,jk->ik", a, b))
  return Workload(lambda: product(x, x), flops=2 * n**3)


def training(
  config: ConfigDict, stage: int, placed: bool = True
) -> tuple[Any, step.State, tuple]:
  """A stage's jitted step, its first state, and its other arguments."""
  model = Model.build(config.model.to_dict(), config.precision, config.remat)
  task, variables = tasks.tasks(model, config)[stage], variables_of(model)
  init = functools.partial(step.init_state, task, variables[task.role])
  shapes = jax.eval_shape(init, jax.random.key(0))
  state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
  state = state._replace(params=seeded(shapes.params), stats=seeded(shapes.stats))
  frozen = {name: variables[name] for name in ("palette", "detr") if name in variables}
  frozen, key = frozen | {"vgg": vgg.random(0)}, np.zeros(2, np.uint32)
  batch = batch_of(task.batch_size, task.size, config.data.masks)
  train_step = step.compile_step(task, config, state, sharding.mesh())
  if placed:
    state, frozen, key = sharding.replicate((state, frozen, key))
    batch = sharding.global_batch(batch)
  return train_step, state, (frozen, batch, key, tasks.Phase())


def train(name: str, stage: int, precision: str, batch_size: int) -> Workload:
  config = load_config(name, precision=precision, batch_size=batch_size)
  train_step, state, arguments = training(config, stage)
  flops = _flops(train_step, state, *arguments)
  compiled = train_step.lower(state, *arguments).compile()

  def run() -> Any:
    nonlocal state
    state, metrics = compiled(state, *arguments[:-1])
    return metrics

  memory = compiled.memory_analysis()
  runtime.keep_freed_memory(memory.temp_size_in_bytes)
  total = memory.argument_size_in_bytes + memory.temp_size_in_bytes
  return Workload(run, batch_size, flops, total)


def fill(name: str, precision: str, **overrides: Any) -> Workload:
  """One photo through `Inpainter`, from NumPy to NumPy."""
  model = Model.build(load_config(name, **overrides).model.to_dict(), precision)
  inpainter, batch = Inpainter(model, variables_of(model)), batch_of(1, model.size)
  return Workload(lambda: inpainter(batch["image"][0], batch["hole"][0]))


def on_device(
  name: str, method: str, precision: str, batch_size: int, **overrides: Any
) -> Workload:
  """A method of `Model`, on central holes in a batch that is already on the device."""
  model = Model.build(load_config(name, **overrides).model.to_dict(), precision)
  batch = batch_of(batch_size, model.size)
  keys = jax.random.split(jax.random.key(0), (batch_size, 1))
  image = np.float32(batch["image"] / 127.5 - 1)
  variables, *inputs = jax.device_put((variables_of(model), image, batch["hole"], keys))
  function = getattr(model, method)
  bound = hoisting.bind(function, variables)
  flops = None if model.prior else _flops(jax.jit(function), variables, *inputs)
  return Workload(lambda: bound(*inputs), batch_size, flops)


def sample(sampler: str, precision: str) -> Workload:
  """The 256 cells under the central hole, by the CT without DETR."""
  overrides = {"model.sampling.sampler": sampler, "model.ct.instance_tokens": "none"}
  return on_device("celeba", "sample_prior", precision, 1, **overrides)


def bottleneck(kind: str, depth: int, precision: str) -> Workload:
  """A row of MMT's table 6: the released form, with all three outputs."""
  fields = {"bottleneck": kind, "depth": depth, "classes": 15, "mask_input": False}
  config = load_config("mmt_celeba", **{f"model.mmt.{k}": x for k, x in fields.items()})
  model = Model.build(config.model.to_dict(), precision)
  variables = jax.device_put(variables_of(model)["generator"])
  inputs = np.zeros((1, 256, 256, 3), np.float32), np.eye(256, dtype=bool)[None], None
  count = sum(x.size for x in jax.tree.leaves(variables["params"]))
  print(f"{kind}@{depth} has {count:,} parameters")
  bound = hoisting.bind(model.generate, variables)
  flops = _flops(jax.jit(model.generate), variables, *inputs)
  return Workload(lambda: bound(*inputs), flops=flops)


def catalogue(precision: str, batch_size: int) -> dict[str, Callable[[], Workload]]:
  gibbs = {"model.sampling.sampler": "gibbs"}
  return {
    "matmul": lambda: matmul(precision),
    "train/prior": lambda: train("celeba", 0, precision, batch_size),
    "train/texture": lambda: train("celeba", 1, precision, batch_size),
    "train/mmt": lambda: train("mmt_celeba", 0, precision, batch_size),
    "batch/mmt": lambda: on_device("mmt_celeba", "fill", precision, batch_size),
    "fill/mmt": lambda: fill("mmt_celeba", precision),
    "fill/starter": lambda: fill("photos", precision),
    "fill/transinpaint": lambda: fill("celeba", precision),
    "fill/transinpaint-gibbs": lambda: fill("celeba", precision, **gibbs),
    "sample/confidence": lambda: sample("confidence", precision),
    "sample/gibbs": lambda: sample("gibbs", precision),
    "table6/res-8": lambda: bottleneck("res", 8, precision),
    "table6/aot-8": lambda: bottleneck("aot", 8, precision),
    "table6/acb-2": lambda: bottleneck("acb", 2, precision),
    "table6/acb-8": lambda: bottleneck("acb", 8, precision),
  }
