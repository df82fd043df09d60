"""The Inception-v3 of FID: TensorFlow's graph of 2015, as pytorch-fid runs it."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from inpaint_jax import ops
from inpaint_jax.frozen import convert, hub, layers

SOURCE = hub.Release(
  name="inception",
  repository="https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights",
  filename="pt_inception-2015-12-05-6726825d.pth",
  sha256="6726825d",
)
SIZE = 299
_EPSILON = 1e-3
_ROW, _COLUMN = (1, 7), (7, 1)

# (name, input, output width, kernel size, stride=1, pad=True) -> output. Taking it
# as an argument lets one description both run the network and list its weights.
Unit = Callable[..., Array]
Kernel = int | tuple[int, int]


def load(path: str = "") -> convert.Weights:
  hub.check_published(SOURCE, path)
  return hub.load(SOURCE, _shapes(), _convert, path)


def random(seed: int) -> convert.Weights:
  return convert.random_weights(_shapes(), seed)


def features(
  weights: layers.Params, image: Float[Array, "b h w 3"]
) -> Float[Array, "b 2048"]:
  """The pooled features of a picture in [-1, 1], resized without antialiasing."""

  def unit(
    name: str, x: Array, width: int, kernel: Kernel, stride: int = 1, pad: bool = True
  ) -> Array:
    rows, columns = _pair(kernel)
    padding = (rows // 2, columns // 2) if pad else 0
    return jax.nn.relu(layers.conv(weights, name, x, stride, padding))

  return _network(unit, ops.resize(image, (SIZE, SIZE))).mean((1, 2))


def _network(unit: Unit, x: Array) -> Array:
  x = unit("Conv2d_1a_3x3", x, 32, 3, stride=2, pad=False)
  x = unit("Conv2d_2a_3x3", x, 32, 3, pad=False)
  x = _halve(unit("Conv2d_2b_3x3", x, 64, 3))
  x = unit("Conv2d_3b_1x1", x, 80, 1)
  x = _halve(unit("Conv2d_4a_3x3", x, 192, 3, pad=False))
  blocks: dict[str, Callable[[Unit, Array], list[Array]]] = {
    "5b": functools.partial(_block_35, pooled=32),
    "5c": functools.partial(_block_35, pooled=64),
    "5d": functools.partial(_block_35, pooled=64),
    "6a": _reduce_35,
    "6b": functools.partial(_block_17, inner=128),
    "6c": functools.partial(_block_17, inner=160),
    "6d": functools.partial(_block_17, inner=160),
    "6e": functools.partial(_block_17, inner=192),
    "7a": _reduce_17,
    "7b": functools.partial(_block_8, pool=_average),
    # A maximum where the paper has a mean: a slip in the graph that FID inherited.
    "7c": functools.partial(_block_8, pool=lambda x: ops.max_pool(x, 3, 1, 1)),
  }
  for name, block in blocks.items():
    x = jnp.concatenate(block(_within(f"Mixed_{name}.branch", unit), x), -1)
  return x


def _block_35(unit: Unit, x: Array, pooled: int) -> list[Array]:
  return [
    unit("1x1", x, 64, 1),
    _chain(unit, "5x5", x, (48, 1), (64, 5)),
    _chain(unit, "3x3dbl", x, (64, 1), (96, 3), (96, 3)),
    unit("_pool", _average(x), pooled, 1),
  ]


def _reduce_35(unit: Unit, x: Array) -> list[Array]:
  deep = _chain(unit, "3x3dbl", x, (64, 1), (96, 3))
  return [
    unit("3x3", x, 384, 3, stride=2, pad=False),
    unit("3x3dbl_3", deep, 96, 3, stride=2, pad=False),
    _halve(x),
  ]


def _block_17(unit: Unit, x: Array, inner: int) -> list[Array]:
  one, row, column = (inner, 1), (inner, _ROW), (inner, _COLUMN)
  return [
    unit("1x1", x, 192, 1),
    _chain(unit, "7x7", x, one, row, (192, _COLUMN)),
    _chain(unit, "7x7dbl", x, one, column, row, column, (192, _ROW)),
    unit("_pool", _average(x), 192, 1),
  ]


def _reduce_17(unit: Unit, x: Array) -> list[Array]:
  deep = _chain(unit, "7x7x3", x, (192, 1), (192, _ROW), (192, _COLUMN))
  return [
    unit("3x3_2", unit("3x3_1", x, 192, 1), 320, 3, stride=2, pad=False),
    unit("7x7x3_4", deep, 192, 3, stride=2, pad=False),
    _halve(x),
  ]


def _block_8(unit: Unit, x: Array, pool: Callable[[Array], Array]) -> list[Array]:
  def fork(name: str, y: Array) -> list[Array]:
    return [unit(f"{name}a", y, 384, (1, 3)), unit(f"{name}b", y, 384, (3, 1))]

  return [
    unit("1x1", x, 320, 1),
    *fork("3x3_2", unit("3x3_1", x, 384, 1)),
    *fork("3x3dbl_3", _chain(unit, "3x3dbl", x, (448, 1), (384, 3))),
    unit("_pool", pool(x), 192, 1),
  ]


def _chain(unit: Unit, name: str, x: Array, *steps: tuple[int, Kernel]) -> Array:
  for i, (width, kernel) in enumerate(steps, 1):
    x = unit(f"{name}_{i}", x, width, kernel)
  return x


def _within(prefix: str, unit: Unit) -> Unit:
  return lambda name, *args, **kwargs: unit(prefix + name, *args, **kwargs)


def _halve(x: Array) -> Array:
  return ops.max_pool(x, 3, stride=2)


def _average(x: Array) -> Array:
  """The mean of each 3x3 neighbourhood, not counting what lies beyond the border."""

  def total(y: Array) -> Array:
    return lax.reduce_window(y, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "SAME")

  return total(x) / total(jnp.ones_like(x[:1, ..., :1]))


def _pair(kernel: Kernel) -> tuple[int, int]:
  return (kernel, kernel) if isinstance(kernel, int) else kernel


@functools.cache
def _shapes() -> convert.Shapes:
  shapes: convert.Shapes = {}

  def record(
    name: str, x: Array, width: int, kernel: Kernel, stride: int = 1, pad: bool = True
  ) -> Array:
    shapes.update(convert.layer_shapes(name, *_pair(kernel), x.shape[-1], width))
    side = x.shape[1] if pad else (x.shape[1] - _pair(kernel)[0]) // stride + 1
    return jnp.zeros((1, side, side, width))

  jax.eval_shape(lambda: _network(record, jnp.zeros((1, SIZE, SIZE, 3))))
  return shapes


def _convert(state: convert.StateDict) -> convert.Weights:
  weights: convert.Weights = {}
  for name in {key.rpartition(".")[0] for key in _shapes()}:
    weights |= state.folded(name, f"{name}.conv", f"{name}.bn", _EPSILON)
  state.finish(unused=("fc.",))
  return weights
