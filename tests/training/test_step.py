"""One update: its gradients, its sharding and its guard."""

import functools
import runpy

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType, Mesh
from toys import ROOT, random_variables, tiny

from inpaint_jax.frozen import detr, vgg
from inpaint_jax.model import Model
from inpaint_jax.nets.bottlenecks import BOTTLENECKS
from inpaint_jax.nets.fusions import FUSIONS
from inpaint_jax.storage import formats
from inpaint_jax.training import step, tasks

DETECTING = {"model__ct__instance_tokens": "classes", "model__ct__detector_size": 32}
SHALLOW = {
  "generator__vgg__perceptual": ("relu1_1",),
  "generator__vgg__style": ("pool1",),
}
PIXELS = tasks.Phase(pixels_only=True)
KEY = np.zeros(2, np.uint32)

rng = np.random.default_rng(0)
BATCH = {
  "image": rng.integers(0, 256, (4, 32, 32, 3), np.uint8),
  "hole": np.pad(rng.random((4, 16, 16)) < 0.9, ((0, 0), (8, 8), (8, 8))),
  "label": rng.integers(0, 3, (4, 32, 32), np.uint8),
}


class Trainer:
  def __init__(self, name, stage=-1, devices=1, **overrides):
    config = tiny(name, **(SHALLOW | overrides))
    model = Model.build(config.model.to_dict(), config.precision, config.remat)
    self.task = task = tasks.tasks(model, config)[stage]
    self.frozen = variables = random_variables(model)
    variables["vgg"] = vgg.random(0)
    if model.detects and task.role == "prior":
      variables["detr"] = detr.random(0)
      variables["detr"]["classes.bias"][1] = 1e3
    init = functools.partial(step.init_state, task, variables.pop(task.role))
    self.state = jax.tree.map(np.array, jax.jit(init)(jax.random.key(0)))
    mesh = Mesh(np.array(jax.devices()[:devices]), ("data",))
    self.compiled = step.compile_step(task, config, self.state, mesh)

  def __call__(self, phase=PIXELS, state=None):
    state = state or self.state
    return jax.device_get(self.compiled(state, self.frozen, BATCH, KEY, phase))


def gradients(state):
  """After one step, Adam's first moment is a multiple of the gradient."""
  return formats.flatten({name: adam.mu for name, adam in state.adam.items()})


@functools.cache
def plain(name):
  return Trainer(name)


@pytest.mark.parametrize(
  ("name", "stage", "terms"),
  [
    ("celeba", 0, "tokens class"),
    ("celeba", 1, "valid hole coarse commitment perceptual style adversarial critic"),
    ("mmt_celeba", 0, "hole perceptual style tv segmentation edges adversarial critic"),
  ],
)
def test_every_parameter_gets_a_gradient(name, stage, terms):
  state, metrics = Trainer(name, stage, **DETECTING)(tasks.Phase())
  assert metrics["finite"]
  assert all(metrics[term] > 0 for term in terms.split())
  assert [name for name, x in gradients(state).items() if not x.any()] == []


def assert_same_update(ours, expected):
  np.testing.assert_allclose(ours[1]["loss"], expected[1]["loss"], rtol=1e-5)
  a, b = gradients(ours[0]), gradients(expected[0])
  largest = max(np.abs(x).max() for x in b.values())
  for name in b:
    np.testing.assert_allclose(a[name], b[name], atol=1e-3 * largest, err_msg=name)


def test_two_devices_with_sharded_state_and_remat_match_one():
  split = Trainer("mmt_celeba", devices=2, shard_state=True, remat=True)()
  whole = plain("mmt_celeba")()
  assert_same_update(split, whole)
  close = functools.partial(np.testing.assert_allclose, atol=1e-5)
  jax.tree.map(close, split[0].stats, whole[0].stats)  # Batch norm spans the devices.


def test_accumulating_matches_one_batch():
  fixed = {"generator__prior_neighbours": 1, "generator__weights__adversarial": 0.0}
  trainers = [Trainer("celeba", accumulate=parts, **fixed) for parts in (2, 1)]
  for trainer in trainers:  # Each part takes a power iteration, so converge it first.
    flat = formats.flatten(trainer.state.params["generator"])
    for name, u in formats.flatten(trainer.state.stats["generator"]).items():
      kernel = flat[name.removeprefix("spectral.").removesuffix("u") + "kernel"]
      u[:] = np.linalg.svd(kernel.reshape(-1, len(u)))[2][0]
  assert_same_update(*(trainer() for trainer in trainers))


def test_a_step_that_is_not_finite_changes_nothing():
  trainer = plain("mmt_celeba")
  broken = jax.tree.map(np.array, trainer.state)
  broken.params["generator"]["tail"]["out"]["kernel"][0] = np.nan
  state, metrics = trainer(state=broken)
  assert not metrics["finite"]
  assert (state.step, state.skipped) == (1, 1)
  jax.tree.map(np.testing.assert_array_equal, state[2:], broken[2:])


@pytest.mark.slow
def test_the_frozen_phase_keeps_batch_norm_and_takes_a_tenth_of_the_rate():
  trainer = plain("mmt_celeba")

  def moved(state):
    pair = (
      s.params["generator"]["tail"]["out"]["kernel"] for s in (state, trainer.state)
    )
    return np.abs(np.subtract(*pair)).max()

  frozen, free = trainer(PIXELS._replace(frozen=True))[0], trainer()[0]
  jax.tree.map(np.testing.assert_array_equal, frozen.stats, trainer.state.stats)
  assert moved(frozen) == pytest.approx(moved(free) / 10, rel=0.01)


def mmt(**fields):
  return "mmt_celeba", 0, {f"model__mmt__{name}": x for name, x in fields.items()}


ABLATIONS = [
  ("celeba", 0, DETECTING | {"model__ct__instance_tokens": "detr_queries"}),
  ("celeba", 0, {"model__ct__spectral_norm": True}),
  ("celeba", 1, {"model__tenet__refiner": "plain"}),
  ("celeba", 1, {"model__tenet__fusion": "conv"}),
  ("hybrid_celeba", 1, {"precision": "bfloat16"}),
  ("mmt_celeba", 0, {"generator__balance_edges": False, "critic__loss": "linear"}),
  mmt(edge_branch=False),
  mmt(seg_branch=False),
  mmt(edge_branch=False, seg_branch=False),
  mmt(guidance="pred"),
  mmt(fuse_first=True),
  mmt(prefill=True),
  *(
    mmt(guidance="pred", attention_stages=0, fusion=name)
    for name in ("concat", "adain", "spade")
  ),
  *(mmt(fusion=name) for name in FUSIONS if name != "adn"),
  *(mmt(bottleneck=name, depth=2) for name in BOTTLENECKS),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "stage", "overrides"), ABLATIONS, ids=str)
def test_every_ablation_takes_a_finite_step(name, stage, overrides):
  state, metrics = Trainer(name, stage, **overrides)(tasks.Phase())
  assert metrics["finite"]
  assert metrics["gradient_norm"] > 0
  assert all(np.isfinite(x).all() for x in gradients(state).values())


@pytest.mark.slow
@pytest.mark.parametrize(
  "path", sorted(ROOT.glob("configs/*.py")), ids=lambda p: p.stem
)
def test_the_full_step_lowers_for_32_tpus(path):
  config = runpy.run_path(path)["get_config"]()
  model = Model.build(config.model.to_dict(), "bfloat16")
  key, mesh = jax.random.key(0), AbstractMesh((32,), ("data",), (AxisType.Auto,))
  variables = jax.eval_shape(model.init, key)
  frozen = variables | {"vgg": vgg.random(0), "detr": detr.random(0)}
  shape = (32, model.size, model.size)
  batch = {k: np.zeros((*shape, *x.shape[3:]), x.dtype) for k, x in BATCH.items()}
  for task in tasks.tasks(model, config):
    init = functools.partial(step.init_state, task)
    state = jax.eval_shape(init, variables[task.role], key)
    export = jax.export.export(
      step.compile_step(task, config, state, mesh), platforms=["tpu"]
    )
    lowered = export(state, frozen, batch, KEY, tasks.Phase())
    assert (lowered.platforms, lowered.nr_devices) == (("tpu",), 32)
