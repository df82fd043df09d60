"""Small photo folders, and a short way to load them."""

import itertools

import numpy as np
import pytest
from PIL import Image

from inpaint_jax.data import pipeline
from inpaint_jax.defaults import data as defaults


def _save(path, pixels, **options):
  path.parent.mkdir(parents=True, exist_ok=True)
  image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
  image.save(path, **options)


@pytest.fixture
def save():
  return _save


@pytest.fixture
def photo():
  """Writes a photo of noise whose red channel is a new number, which it returns."""
  numbers = itertools.count(1)

  def write(path, shape=(20, 24)):
    number = next(numbers)
    pixels = np.random.default_rng(number).integers(0, 256, (*shape, 3), np.uint8)
    pixels[..., 0] = number
    _save(path, pixels, format="PNG")  # lossless, whatever the suffix says
    return number

  return write


@pytest.fixture
def load():
  def load(path, size=16, classes=0, **fields):
    config = defaults.get()
    config.update({"path": str(path), "masks": "boxes"}, **fields)
    return pipeline.load(config, size=size, classes=classes)

  return load


def _joined(batches, count=None):
  taken = list(itertools.islice(batches, count))
  batches.close()
  return {key: np.concatenate([batch[key] for batch in taken]) for key in taken[0]}


@pytest.fixture
def train():
  """The first `steps` training batches, end to end."""

  def train(data, steps=4, batch_size=8, seed=0, **options):
    batches = data.train_batches(batch_size=batch_size, seed=seed, **options)
    return _joined(batches, steps)

  return train


@pytest.fixture
def held_out():
  def held_out(data, count=0, batch_size=1, protocol="center", seed=0, **options):
    return _joined(
      data.eval_batches(
        protocol=protocol, count=count, batch_size=batch_size, seed=seed, **options
      )
    )

  return held_out


@pytest.fixture
def numbers():
  """Which of `photo`'s pictures a batch shows."""
  return lambda batch: set(batch["image"][batch.get("valid", ...)][:, 0, 0, 0].tolist())
