"""A whole run: each stage in turn, then the model folder and its evaluation."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from etils import epath
from ml_collections import ConfigDict

from inpaint_jax import errors, palette, pictures, storage
from inpaint_jax.data import pipeline
from inpaint_jax.evaluation import runner
from inpaint_jax.frozen import detr, vgg
from inpaint_jax.model import Model, Variables, stage_names
from inpaint_jax.storage import checkpoints, folders, formats
from inpaint_jax.training import checks, loop, objectives, processes, samples, tasks
from inpaint_jax.training import workdir as workdirs

_PALETTE_PIXELS = 2**16


@dataclasses.dataclass(frozen=True)
class Run:
  """A checked config, with its model, data and frozen weights."""

  config: ConfigDict
  workdir: epath.Path
  model: Model
  data: pipeline.Data
  detector: Variables  # Empty if the model has none.

  @classmethod
  def open(cls, config: ConfigDict, workdir: epath.Path, training: bool) -> Run:
    saved = workdirs.saved_config(workdir)
    if config.init_from:  # Once a run has begun, the folder it began from may be gone.
      resumed = saved and saved["init_from"] == config.init_from
      source = saved if saved and resumed else storage.read_model(config.init_from)[0]
      sampling = config.model.sampling.to_dict()
      config.model.update_from_flattened_dict(_dotted(source["model"]))
      config.model.sampling.update(sampling)
    model = Model.build(config.model.to_dict(), config.precision, config.remat)
    checks.check(config, model)
    errors.require(
      training or saved or config.init_from, f"{workdir} has no checkpoint to evaluate"
    )
    workdirs.check(workdir, config)
    classes = model.classes if config.generator.weights.segmentation else 0
    data = pipeline.load(config.data, size=model.size, classes=classes)
    if training:
      data.require_training()
    runner.announce(config.eval)
    detector = {"detr": detr.load(config.detr_weights)} if model.detects else {}
    return cls(config, workdir, model, data, detector)

  def describe(self, step: int) -> dict[str, Any]:
    provenance = {"step": step, "seed": self.config.seed, "data": self.config.data.name}
    return folders.describe(self.config.model.to_dict(), provenance)

  def score(self, step: int, variables: Variables) -> dict[str, Any]:
    return runner.evaluate(
      self.model,
      variables | self.detector,
      self.data,
      self.config.eval,
      batch_size=self.config.batch_size // self.config.accumulate,
      seed=self.config.seed,
      workdir=self.workdir,
      step=step,
      weights_hash=folders.weights_hash(formats.flatten(variables)),
    )

  def fit_palette(self) -> np.ndarray:
    """Every host fits it to the same thumbnails, so all get the same colours."""
    assert self.model.prior
    grid, colours = self.model.prior.grid, self.model.prior.colours
    batches = self.data.train_batches(batch_size=32, seed=self.config.seed)
    with contextlib.closing(batches):
      pixels = np.concatenate(
        [
          palette.thumbnail(pictures.from_uint8(batch["image"]), grid).reshape(-1, 3)
          for batch in itertools.islice(batches, 8)
        ]
      )
    chosen = np.random.default_rng(self.config.seed).permutation(pixels)
    return palette.fit(chosen[:_PALETTE_PIXELS], colours, self.config.seed)


def _dotted(section: dict[str, Any]) -> dict[str, Any]:
  flat = formats.flatten(section, is_leaf=lambda x: isinstance(x, list))
  return {name: tuple(x) if isinstance(x, list) else x for name, x in flat.items()}


def _train_stages(run: Run, should_stop: Callable[[], bool]) -> tuple[int, Variables]:
  config, model = run.config, run.model
  init_key, *stage_keys = jax.random.split(jax.random.key(config.seed), 3)
  shapes = jax.eval_shape(model.init, init_key)
  given = functools.cache(lambda: storage.read_model(config.init_from)[1])
  needs_vgg = any(config.generator.weights[name] for name in objectives.NEED_VGG)
  perceiver = {"vgg": vgg.load(config.vgg_weights)} if needs_vgg else {}
  painter = samples.painter(model, run.data, config.eval.masks[0], config.seed)
  done: Variables = {}

  def start(role: str) -> Variables:
    if config.init_from:
      return given()[role]
    return jax.jit(lambda key: model.init(key)[role])(init_key)

  def paint(trained: Variables) -> np.ndarray:
    return painter(done | trained | run.detector)

  def progress(step: int, trained: Variables) -> dict[str, float]:
    report = run.score(step, done | trained)
    scores = {name: report.get(name) for name in (*config.eval.metrics, "miou")}
    return {f"eval_{name}": x for name, x in scores.items() if x is not None}

  stages = zip(
    stage_names(config.model), tasks.tasks(model, config), stage_keys, strict=False
  )
  for name, task, key in stages:
    with processes.first_host_first(name):
      checkpoint = checkpoints.newest(run.workdir / name, with_state=True)
    last, step = task.role == "generator", checkpoint.step if checkpoint else 0
    if checkpoint:
      if processes.is_first():
        errors.report(f"restored step {step} of {task.steps}", name)
      template = {
        k: shapes[k] for k in ([task.role] if last else [task.role, "palette"])
      }
      done |= formats.unflatten_like(template, checkpoint.weights, run.workdir / name)
    elif not last:
      done["palette"] = given()["palette"] if config.init_from else run.fit_palette()
    if step >= task.steps:
      continue
    colours = {"palette": done["palette"]} if model.prior else {}
    stage = loop.Stage(
      name=name,
      task=task,
      config=config,
      workdir=run.workdir,
      data=run.data,
      key=key,
      frozen=colours | (perceiver if last else run.detector),
      saved_along={} if last else colours,
      start=functools.partial(start, task.role),
      describe=run.describe,
      paint=paint,
      evaluate=progress if last else None,
      should_stop=should_stop,
    )
    done |= loop.run(stage, checkpoint)
    step = task.steps
  return step, done


def train(config: ConfigDict, workdir: epath.Path) -> dict[str, Any]:
  """Trains, or resumes, and returns the evaluation's report."""
  run = Run.open(config, workdir, training=True)
  with contextlib.ExitStack() as stack:
    with processes.first_host_first("claim"):
      if processes.is_first():
        stack.enter_context(workdirs.claim(workdir, config))
    with processes.stop_notice() as should_stop:
      step, variables = _train_stages(run, should_stop)
    if processes.is_first():
      storage.save_model(
        workdir / "model", run.describe(step), formats.flatten(variables)
      )
    return run.score(step, variables)


def evaluate(config: ConfigDict, workdir: epath.Path) -> dict[str, Any]:
  """Scores the newest checkpoints, also while their run goes on; else `init_from`."""
  run = Run.open(config, workdir, training=False)
  if workdirs.saved_config(workdir) is None:
    return run.score(0, storage.read_model(config.init_from)[1])
  description, weights = folders.read_checkpoints(workdir)
  variables = folders.as_variables(run.model, weights, workdir)
  return run.score(description["provenance"]["step"], variables)
