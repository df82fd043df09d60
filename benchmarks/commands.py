"""Whole processes and the input pipeline, on inputs made on the spot."""

import atexit
import functools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data as skimage_data

from benchmarks.workloads import CONFIGS, Workload, load_config
from inpaint_jax.data import pipeline
from inpaint_jax.photos import files, writing

_CLI = [sys.executable, "-c", "from inpaint_jax import cli; exit(cli.main())"]
_SIZES = {"small": (512, 384), "12mp": (4000, 3000), "48mp": (8000, 6000)}


@functools.cache
def scratch() -> Path:
  folder = Path(tempfile.mkdtemp())
  atexit.register(shutil.rmtree, folder)
  return folder


@functools.cache
def photo(size: str) -> str:
  """The names of a grainy JPEG and of a mask over a fifth of its width."""
  (w, h), rng = _SIZES[size], np.random.default_rng(0)
  pixels = np.asarray(Image.fromarray(skimage_data.coffee()).resize((w, h)))
  grainy = pixels.clip(0, 247) + rng.integers(0, 8, (h, w, 1), np.uint8)
  Image.fromarray(grainy).save(scratch() / f"{size}.jpg", quality=92)
  mask = Image.new("L", (w, h))
  ImageDraw.Draw(mask).circle((0.6 * w, 0.4 * h), w / 10, 255)
  mask.save(scratch() / f"{size}.png")
  return f"{size}.jpg {size}.png"


@functools.cache
def folder(count: int, name: str = "photos") -> str:
  """Labelled 256 px JPEGs, no two alike."""
  root, rng = scratch() / f"{name}{count}", np.random.default_rng(list(name.encode()))
  source = np.asarray(ImageOps.fit(Image.fromarray(skimage_data.coffee()), (512, 512)))
  for kind in ("images", "labels"):
    (root / kind).mkdir(parents=True)
  for i, at in enumerate(rng.choice(256**2, count, replace=False)):
    crop = source[at // 256 :, at % 256 :][:256, :256]
    Image.fromarray(crop).save(root / f"images/{i}.jpg", quality=90)
    Image.fromarray(crop[..., 0] // 64).save(root / f"labels/{i}.png", compress_level=1)
  return root.name


def process(command: list[str], images: int = 1) -> Workload:
  def run() -> None:
    shutil.rmtree(scratch() / "out", ignore_errors=True)
    subprocess.run(command, cwd=scratch(), check=True, capture_output=True)

  return Workload(run, images)


def cli(words: str, images: int = 1) -> Workload:
  return process([*_CLI, *words.split()], images)


def codec(size: str) -> Workload:
  """Decoding a photo and its mask and encoding the result, with nothing between."""
  image, mask = (scratch() / name for name in photo(size).split())
  return Workload(lambda: (files.read(mask), writing.encode(files.read(image), "jpeg")))


def fill_folder(count: int) -> Workload:
  Image.fromarray(np.pad(np.ones((96, 96), bool), 80)).save(scratch() / "square.png")
  return cli(f"fill {folder(count)}/images square.png -o out/", count)


def score(metric: str, count: int) -> Workload:
  pair = f"--truth {folder(count)}/images --filled {folder(count, 'fills')}/images"
  return cli(f"score {pair} --metrics {metric}", count)


def resume(config: str) -> Workload:
  """Each run restores step 1, takes step 2, saves, and scores one photo."""
  file, _, scale = config.partition(":")
  workdir = scratch() / f"run-{file}{scale}"
  fields = [f"data.path={folder(20)}", "steps=2", "checkpoint_every=1", "batch_size=1"]
  fields += ["eval.count=1", "eval.masks=('center',)", "eval.metrics=('psnr',)"]
  fields += ["generator.pixel_phase=1.0", "generator.frozen_phase=0.0"]
  command = [sys.executable, "-m", "inpaint_jax.main", f"--workdir={workdir}"]
  command += [f"--config={CONFIGS / file}.py:{scale}"]
  command += [f"--config.{field}" for field in fields]

  def run() -> None:
    shutil.rmtree(workdir / "mmt/2", ignore_errors=True)
    process(command).run()

  return Workload(run)


def batches() -> Workload:
  """MMT's examples from prepared data. Pin the process to measure one core."""
  cli(f"prepare {folder(500)} -o packed").run()
  overrides = {"data.path": str(scratch() / "packed"), "data.workers": 0}
  data = pipeline.load(
    load_config("mmt_celeba", **overrides).data, size=256, classes=19
  )

  def run() -> None:
    source = data.train_batches(batch_size=32, seed=0)
    for _ in range(40):
      next(source)
    source.close()

  return Workload(run, 32 * 40)


def catalogue() -> dict[str, Callable[[], Workload]]:
  found: dict[str, Callable[[], Workload]] = {
    "input/pipeline": batches,
    "command/import-jax": lambda: process([sys.executable, "-c", "import flax.linen"]),
    "command/help": lambda: cli("--help"),
    "command/codec-12mp": lambda: codec("12mp"),
    "wide/resume-small": lambda: resume("mmt_celeba:small"),
    "wide/resume-full": lambda: resume("mmt_celeba"),
  }
  for size in _SIZES:
    found[f"command/fill-{size}"] = lambda s=size: cli(f"fill {photo(s)} -o out/a.jpg")
  jobs = {
    "fill-folder": (20, fill_folder),
    "score-pixels": (200, functools.partial(score, "psnr,ssim,l1")),
    "score-lpips": (4, functools.partial(score, "lpips")),
    "masks": (
      200,
      lambda n: cli(f"masks --protocol mixed --count {n} --size 256 -o out", n),
    ),
    "prepare": (200, lambda n: cli(f"prepare {folder(n)} -o out", n)),
  }
  for name, (count, build) in jobs.items():
    for n in (count, 10 * count):
      found[f"wide/{name}-{n}"] = functools.partial(build, n)
  return found
