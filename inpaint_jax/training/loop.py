"""The training loop of one stage: restore, feed, log, save. It names no model."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Generator
from typing import Any

import jax
import numpy as np
import tqdm
from clu import metrics as clu_metrics
from clu import parameter_overview
from etils import epath
from ml_collections import ConfigDict

from inpaint_jax import atomic, errors, runtime, sharding
from inpaint_jax.data.pipeline import Data
from inpaint_jax.model import Variables
from inpaint_jax.storage import checkpoints, formats
from inpaint_jax.training import processes, writer
from inpaint_jax.training import step as steps
from inpaint_jax.training.step import State
from inpaint_jax.training.tasks import Task

_PROFILED_STEPS = 5


@dataclasses.dataclass(frozen=True)
class Stage:
  """A task, and all that the loop needs around it."""

  name: str
  task: Task
  config: ConfigDict
  workdir: epath.Path
  data: Data
  key: jax.Array
  frozen: Variables  # Read by the loss, never trained.
  saved_along: Variables  # The part of `frozen` that belongs to the model.
  start: Callable[[], Variables]  # The network's variables at step 0.
  describe: Callable[[int], dict[str, Any]]  # model.json at a step.
  paint: Callable[[Variables], np.ndarray]
  evaluate: Callable[[int, Variables], dict[str, float]] | None
  should_stop: Callable[[], bool]


class _Window:
  """The steps since the last logged row."""

  def __init__(self) -> None:
    self.metrics: list[steps.Metrics] = []
    self.began, self.waited = time.perf_counter(), 0.0

  def summary(self, batch_size: int) -> dict[str, float]:
    rows, row = jax.device_get(self.metrics), {}
    seconds = time.perf_counter() - self.began
    for name in sorted(rows[-1].keys() - {"finite"}):
      values = np.array([[r[name], r["finite"]] for r in rows if name in r], np.float32)
      mean = clu_metrics.Average.from_model_output(*_padded(values).T)
      row[name] = float(mean.compute())
    speed = len(rows) * batch_size / seconds
    return row | {"images_per_second": speed, "input_wait": self.waited / seconds}


def _padded(values: np.ndarray) -> np.ndarray:
  """Masked rows up to a power of two, so that few lengths are ever compiled."""
  return np.pad(values, ((0, 2 ** len(values).bit_length() - len(values)), (0, 0)))


def _first_state(stage: Stage, checkpoint: checkpoints.Checkpoint | None) -> State:
  def init() -> State:
    return steps.init_state(stage.task, stage.start(), stage.key)

  if checkpoint:
    source = stage.workdir / stage.name / str(checkpoint.step)
    return formats.unflatten_like(jax.eval_shape(init), checkpoint.state, source)
  if any(row["stage"] == stage.name for row in writer.rows(stage.workdir)):
    errors.report(f"{stage.name} had no checkpoint yet, so it starts again", "warning")
  return jax.device_get(init())


def _fed(stage: Stage, start: int) -> Generator[tuple[Any, float]]:
  """Global batches from step `start` on, each with the seconds spent waiting for it."""
  source = stage.data.train_batches(
    batch_size=stage.task.batch_size,
    seed=stage.config.seed,
    start_step=start,
    size=stage.task.size,
    process_index=jax.process_index(),
    process_count=jax.process_count(),
  )
  with contextlib.closing(source):
    while True:
      began = time.perf_counter()
      batch = next(source)
      waited = time.perf_counter() - began
      yield sharding.global_batch(batch), waited


class _Record:
  """Writes a stage's files from the first host. Every host calls its methods."""

  def __init__(self, stage: Stage, state: State, stack: contextlib.ExitStack):
    self.stage, start = stage, int(state.step)
    if not processes.is_first():
      return
    directory = stage.workdir / stage.name
    saver = checkpoints.Saver(directory, start, stage.config.keep_checkpoints)
    self.saver = stack.enter_context(contextlib.closing(saver))
    log = writer.Writer(stage.workdir, stage.name, start)
    self.writer = stack.enter_context(contextlib.closing(log))
    overview = parameter_overview.get_parameter_overview(
      state.params, include_stats=False
    )
    atomic.write(directory / "parameters.txt", overview.encode())
    self.bar = stack.enter_context(
      tqdm.tqdm(desc=stage.name, initial=start, total=stage.task.steps, disable=None)
    )

  def advance(self) -> None:
    if processes.is_first():
      self.bar.update()

  def log(self, step: int, row: dict[str, float]) -> None:
    if not processes.is_first():
      return
    self.writer.scalars(step, row)
    speed, task = row["images_per_second"], self.stage.task
    text = f"loss {row['loss']:.4g}, {speed:.1f} images/s"
    self.bar.set_postfix_str(text)
    if self.bar.disable:  # Not a terminal: a line for each row instead.
      left = tqdm.tqdm.format_interval((task.steps - step) * task.batch_size / speed)
      errors.report(f"step {step}/{task.steps}, {text}, {left} left", self.stage.name)

  def save(self, step: int, state: State, paint: bool) -> None:
    stage, state = self.stage, sharding.to_host(state)
    if not processes.is_first():
      return
    trained = steps.result(stage.task, state)
    weights, flat = formats.flatten(trained | stage.saved_along), formats.flatten(state)
    errors.require(
      all(np.isfinite(x).all() for x in flat.values()),
      f"the weights overflowed by step {step}, so they were not saved; lower the rate",
    )
    self.writer.flush()
    self.saver.save(checkpoints.Checkpoint(step, stage.describe(step), weights, flat))
    if paint:
      self.writer.picture(step, stage.paint(trained))


def _profile(
  stage: Stage, step: int, state: State, stack: contextlib.ExitStack
) -> None:
  first = stage.config.profile_step
  if first and step in (first, first + _PROFILED_STEPS):
    jax.block_until_ready(state)
    stack.close()
    if step == first:
      folder = stage.workdir / "tensorboard" / stage.name
      stack.enter_context(jax.profiler.trace(os.fspath(folder)))


def run(stage: Stage, checkpoint: checkpoints.Checkpoint | None) -> Variables:
  """Trains to the last step and returns the trained network's variables.

  Raises:
    processes.Stopped: after saving, if the run was told to stop.
  """
  task, config, mesh = stage.task, stage.config, sharding.mesh()
  state = _first_state(stage, checkpoint)
  start = int(state.step)
  train_step = steps.compile_step(task, config, state, mesh)
  frozen, key = sharding.replicate((stage.frozen, jax.random.key_data(stage.key)))
  with contextlib.ExitStack() as stack, contextlib.ExitStack() as profiler:
    record = _Record(stage, state, stack)
    batches = stack.enter_context(contextlib.closing(_fed(stage, start)))
    state = sharding.place(state, steps.state_shardings(state, config, mesh))
    window, phase, earlier, failures = _Window(), None, None, 0
    for step in range(start + 1, task.steps + 1):
      batch, waited = next(batches)
      _profile(stage, step, state, profiler)
      if phase != task.phase(step - 1):
        phase = task.phase(step - 1)
        compiled = train_step.lower(state, frozen, batch, key, phase).compile()
        if memory := compiled.memory_analysis():
          runtime.keep_freed_memory(memory.temp_size_in_bytes)
      state, metrics = compiled(state, frozen, batch, key)
      window.metrics.append(metrics)
      window.waited += waited
      # Looking one step back keeps the device busy and the host close behind it.
      failures = 0 if earlier is None or earlier["finite"] else failures + 1
      earlier = metrics
      errors.require(
        failures < config.max_skipped,
        f"{failures} steps in a row were not finite, up to step {step - 1}; the "
        "checkpoints are whole. Lower the rate, or try precision=float32",
      )
      record.advance()

      stop = stage.should_stop()
      save = stop or step == task.steps or step % config.checkpoint_every == 0
      score = config.eval_every and step % config.eval_every == 0 and step < task.steps
      if save or score or step % config.log_every == 0:
        row = window.summary(task.batch_size) | {"skipped": int(state.skipped)}
        if score and stage.evaluate:
          row |= stage.evaluate(step, sharding.to_host(steps.result(task, state)))
        record.log(step, row)
        if save:
          record.save(step, state, paint=not stop)
        window = _Window()
      if stop:
        break
  if stop:
    raise processes.Stopped(
      f"saved {stage.name} at step {step}; repeat the command to resume"
    )
  return sharding.to_host(steps.result(task, state))
