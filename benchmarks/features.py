"""Features timed inside one process, each on a small and a larger input."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from benchmarks import commands, workloads
from benchmarks.workloads import Workload
from inpaint_jax import Inpainter, hoisting, runtime
from inpaint_jax.evaluation import distribution
from inpaint_jax.frozen import detr, inception
from inpaint_jax.model import Model


def samples(count: int) -> Workload:
  """Several fills of one hole by the small TransInpaint."""
  model = Model.build(workloads.load_config("celeba:small").model.to_dict(), "auto")
  inpainter = Inpainter(model, workloads.variables_of(model))
  batch = workloads.batch_of(1, model.size)
  image, hole = batch["image"][0], batch["hole"][0]
  return Workload(lambda: inpainter.samples(image, hole, count), count)


def page(size: str) -> Workload:
  """The server's work for opening a photo, filling it and downloading a JPEG."""
  from inpaint_jax.ui import server

  client = server.create_app(Inpainter.load()).test_client()
  names = commands.photo(size).split()
  image, mask = ((commands.scratch() / name).read_bytes() for name in names)

  def run() -> None:
    opened = client.post("/photos", data=image).json["id"]
    filled = client.post(f"/photos/{opened}/fill", data=mask).json["id"]
    assert client.get(f"/photos/{filled}/download.jpg").status_code == 200

  return Workload(run)


def detect(count: int) -> Workload:
  image = np.zeros((count, 512, 512, 3), runtime.dtype("auto"))
  bound = hoisting.bind(detr.apply, jax.device_put(detr.random(0)))
  return Workload(lambda: bound(image), count)


def features(count: int) -> Workload:
  """FID's network, a picture at a time as `score` runs it on a CPU."""
  weights, run = jax.device_put(inception.random(0)), runtime.jit(inception.features)
  images = np.zeros((count, 1, 256, 256, 3), np.float32)
  return Workload(lambda: [run(weights, image) for image in images], count)


def frechet(count: int) -> Workload:
  real, filled = np.random.default_rng(0).random((2, count, 2048), np.float32)
  return Workload(lambda: distribution.frechet_distance(real, filled), count)


def catalogue() -> dict[str, Callable[[], Workload]]:
  jobs = {
    "samples": (samples, (2, 20)),
    "page": (page, ("small", "12mp", "48mp")),
    "detr": (detect, (1, 10)),
    "fid-features": (features, (2, 20)),
    "fid-distance": (frechet, (2000, 20000)),
  }
  return {
    f"wide/{name}-{size}": functools.partial(build, size)
    for name, (build, sizes) in jobs.items()
    for size in sizes
  }
