"""DETR with a ResNet-50 (Carion et al. 2020), trained on COCO."""

import functools
from collections.abc import Iterator

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from inpaint_jax import ops
from inpaint_jax.frozen import convert, hub
from inpaint_jax.frozen.layers import Params, conv, normalize

SOURCE = hub.Source(
  name="detr",
  repository="facebook/detr-resnet-50",
  filename="model.safetensors",
  sha256="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
  revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
)
QUERIES = 100
CLASSES = 92  # COCO ids 0 to 90, then "no object".
WIDTH = 256
_HEADS = 8
_HIDDEN = 2048
_EPSILON = 1e-5
_ENCODER = tuple(f"encoder.layers.{i}" for i in range(6))
_DECODER = tuple(f"decoder.layers.{i}" for i in range(6))


def load(path: str = "") -> convert.Weights:
  return hub.load(SOURCE, _shapes(), _convert, path)


def random(seed: int) -> convert.Weights:
  return convert.random_weights(_shapes(), seed)


def apply(
  weights: Params, image: Float[Array, "b h w 3"]
) -> tuple[Float[Array, "b q 92"], Float[Array, "b q 4"], Float[Array, "b q 256"]]:
  """Class logits, boxes (cx, cy, w, h in [0, 1]) and decoder states of each query.

  `image` is in [-1, 1]. Products run in its dtype; the results are float32.
  """
  pixels = normalize(image.astype(jnp.float32) / 2 + 0.5).astype(image.dtype)
  grid = conv(weights, "input_projection", _resnet(weights, pixels))
  layer = functools.partial(_layer, weights, image.dtype)

  place = jnp.asarray(_positions(*grid.shape[1:3]))
  memory = einops.rearrange(grid, "b h w c -> b (h w) c").astype(jnp.float32)
  for name in _ENCODER:
    memory = layer(name, memory, place)

  slots = jnp.asarray(weights["queries"], jnp.float32)
  x = jnp.zeros((len(image), QUERIES, WIDTH))
  for name in _DECODER:
    x = layer(name, x, slots, (memory + place, memory))
  x = _norm(weights, "decoder.layernorm", x)

  head = functools.partial(_dense, weights, jnp.float32)
  box = head("box.2", jax.nn.relu(head("box.1", jax.nn.relu(head("box.0", x)))))
  return head("classes", x), jax.nn.sigmoid(box), x


def _bottlenecks() -> Iterator[tuple[str, int, int, int]]:
  """The name, input width, inner width and stride of each residual block."""
  inputs = 64
  for stage, depth in enumerate((3, 4, 6, 3)):
    inner = 64 * 2**stage
    for i in range(depth):
      yield f"layer{stage + 1}.{i}", inputs, inner, 2 if stage and not i else 1
      inputs = 4 * inner


def _resnet(weights: Params, x: Array) -> Array:
  x = jax.nn.relu(conv(weights, "conv1", x, stride=2))
  x = ops.max_pool(x, 3, stride=2, padding=1)
  for name, inputs, inner, stride in _bottlenecks():
    y = jax.nn.relu(conv(weights, f"{name}.conv1", x))
    # The decoder amplifies rounding: Winograd's can move a logit by more than 1e-3.
    y = jax.nn.relu(conv(weights, f"{name}.conv2", y, stride, direct=True))
    if inputs != 4 * inner:
      x = conv(weights, f"{name}.downsample", x, stride)
    x = jax.nn.relu(x + conv(weights, f"{name}.conv3", y))
  return x


def _positions(height: int, width: int) -> np.ndarray:
  """The sine code of each cell: its row in one half, its column in the other."""
  periods = 10_000 ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
  cells = (np.indices((height, width)).reshape(2, -1).T + 1) / (height, width)
  angles = 2 * np.pi * cells[..., None] / periods
  code = np.stack([np.sin(angles), np.cos(angles)], -1)
  return code.reshape(-1, WIDTH).astype(np.float32)


def _layer(
  weights: Params,
  dtype: DTypeLike,
  name: str,
  x: Array,
  place: Array,
  memory: tuple[Array, Array] | None = None,
) -> Array:
  """One post-norm layer. Positions join the queries and keys, never the values."""
  dense = functools.partial(_dense, weights, dtype)

  def attend(part: str, x: Array, keys: Array, values: Array) -> Array:
    q, k, v = (
      einops.rearrange(
        dense(f"{name}.{part}.{role}_proj", y), "b n (h d) -> b n h d", h=_HEADS
      ).astype(dtype)
      for role, y in zip("qkv", (x + place, keys, values), strict=True)
    )
    y = dense(f"{name}.{part}.out_proj", ops.attention(q, k, v).reshape(x.shape))
    return _norm(weights, f"{name}.{part}_layer_norm", x + y)

  x = attend("self_attn", x, x + place, x)
  if memory:
    x = attend("encoder_attn", x, *memory)
  y = dense(f"{name}.fc2", jax.nn.relu(dense(f"{name}.fc1", x)))
  return _norm(weights, f"{name}.final_layer_norm", x + y)


def _dense(weights: Params, dtype: DTypeLike, name: str, x: Array) -> Array:
  y = ops.einsum("bni,io->bno", x.astype(dtype), weights[f"{name}.kernel"], wide=True)
  return y + weights[f"{name}.bias"]


def _norm(weights: Params, name: str, x: Array) -> Array:
  x = ops.standardize(x, (-1,), _EPSILON)
  return x * weights[f"{name}.scale"] + weights[f"{name}.bias"]


def _backbone_kernels() -> convert.Shapes:
  kernels: convert.Shapes = {"conv1": (7, 7, 3, 64)}
  for name, inputs, inner, _ in _bottlenecks():
    kernels[f"{name}.conv1"] = (1, 1, inputs, inner)
    kernels[f"{name}.conv2"] = (3, 3, inner, inner)
    kernels[f"{name}.conv3"] = (1, 1, inner, 4 * inner)
    if inputs != 4 * inner:
      kernels[f"{name}.downsample"] = (1, 1, inputs, 4 * inner)
  return kernels


def _transformer_parts() -> tuple[convert.Shapes, list[str]]:
  """The kernels and layer norms after the backbone, under their published names."""
  kernels: convert.Shapes = {"input_projection": (1, 1, 2048, WIDTH)}
  norms = ["decoder.layernorm"]
  for name in _ENCODER + _DECODER:
    for part in ("self_attn", "encoder_attn") if name in _DECODER else ("self_attn",):
      for role in ("q", "k", "v", "out"):
        kernels[f"{name}.{part}.{role}_proj"] = (WIDTH, WIDTH)
      norms.append(f"{name}.{part}_layer_norm")
    kernels |= {f"{name}.fc1": (WIDTH, _HIDDEN), f"{name}.fc2": (_HIDDEN, WIDTH)}
    norms.append(f"{name}.final_layer_norm")
  return kernels, norms


def _shapes() -> convert.Shapes:
  kernels, norms = _transformer_parts()
  heads = {"classes": CLASSES, "box.0": WIDTH, "box.1": WIDTH, "box.2": 4}
  kernels |= _backbone_kernels() | {name: (WIDTH, n) for name, n in heads.items()}
  shapes: convert.Shapes = {"queries": (QUERIES, WIDTH)}
  for name, kernel in kernels.items():
    shapes |= convert.layer_shapes(name, *kernel)
  for name in norms:
    shapes |= {f"{name}.scale": (WIDTH,), f"{name}.bias": (WIDTH,)}
  return shapes


def _convert(state: convert.StateDict) -> convert.Weights:
  weights = {"queries": state.take("model.query_position_embeddings.weight")}
  root = "model.backbone.conv_encoder.model"
  for name in _backbone_kernels():
    if name.endswith("downsample"):
      kernel, norm = f"{name}.0", f"{name}.1"
    else:
      kernel, norm = name, name.replace("conv", "bn")
    weights |= state.folded(name, f"{root}.{kernel}", f"{root}.{norm}", _EPSILON)
  kernels, norms = _transformer_parts()
  for name in kernels:
    weights |= state.layer(name, f"model.{name}")
  for name in norms:
    weights[f"{name}.scale"] = state.take(f"model.{name}.weight")
    weights[f"{name}.bias"] = state.take(f"model.{name}.bias")
  weights |= state.layer("classes", "class_labels_classifier")
  for i in range(3):
    weights |= state.layer(f"box.{i}", f"bbox_predictor.layers.{i}")
  state.finish()
  return weights
