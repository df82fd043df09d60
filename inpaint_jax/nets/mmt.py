"""MMT's generator (Yu et al., "Unbiased Multi-Modality Guidance", ECCV 2022).

The stem, the merge and the tail are not in the paper; they follow the release, quirks
included, so that its checkpoint runs unchanged.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from inpaint_jax.errors import check_choice, require
from inpaint_jax.nets import membrane
from inpaint_jax.nets.bottlenecks import BOTTLENECKS
from inpaint_jax.nets.fusions import FUSIONS
from inpaint_jax.nets.layers import (
  BatchNorm,
  Conv,
  ConvTranspose,
  Images,
  concat,
  gated,
  leaky,
  rematerialized,
)
from inpaint_jax.nets.mssa import MSSA, PATCHES
from inpaint_jax.nets.prediction import Prediction

STRIDE = 8 * max(PATCHES)


class Stem(nn.Module):
  """Four gated convolutions at half size. Two of their gates return in the merge."""

  width: int
  kernel: int

  @nn.compact
  def __call__(self, x: Images) -> tuple[Array, Array, Array, Array]:
    def conv(i: int, x: Array, stride: int = 1) -> tuple[Array, Array]:
      layer = Conv(2 * self.width, self.kernel, stride, bias=False, name=f"conv_{i}")
      return gated(layer(x))

    x = nn.relu(BatchNorm(name="norm_0")(conv(0, x, stride=2)[0]))
    skip, skip_gate = conv(1, x)
    skip = nn.relu(BatchNorm(name="norm_1")(skip))
    x, gate = conv(3, conv(2, skip)[0])
    return leaky(BatchNorm(name="norm_3")(x), 0.01), gate, skip, skip_gate


class Tail(nn.Module):
  """From half-size features and the input to the picture, before its tanh."""

  @nn.compact
  def __call__(self, x: Images, inputs: Array) -> Array:
    c = x.shape[-1]
    x = BatchNorm(name="up_norm")(ConvTranspose(c, bias=False, name="up")(x))
    x, _ = gated(Conv(c, bias=False, name="gated")(concat(inputs, leaky(x, 0.01))))
    x = r = leaky(x, 0.01)
    for i, (width, kernel) in enumerate([(c // 8, 1), (c // 8, 3), (c // 2, 1)]):
      r = Conv(width, kernel, bias=False, name=f"conv_{i}")(nn.relu(r) if i else r)
      r = BatchNorm(name=f"norm_{i}")(r)
    x = Conv(3, bias=False, name="out")(concat(x, nn.relu(x + r)))
    return x.astype(jnp.float32)


class Projector(nn.Module):
  """From an auxiliary branch and the input to full-size logits."""

  features: int

  @nn.compact
  def __call__(self, x: Images, inputs: Array) -> Array:
    c = x.shape[-1]
    x = nn.relu(ConvTranspose(c, name="up")(x))
    x, _ = gated(Conv(c, name="gated")(concat(x, inputs)))
    return Conv(self.features, name="out")(x).astype(jnp.float32)


class MMT(nn.Module):
  """The fields are described in `defaults/model.py`."""

  widths: tuple[int, int, int]
  stem_kernel: int
  mask_input: bool
  prefill: bool
  bottleneck: str
  depth: int
  edge_branch: bool
  seg_branch: bool
  classes: int
  guidance: str
  fusion: str
  fuse_first: bool
  attention_stages: int
  remat: bool = False

  def check(self, size: int) -> None:
    check_choice("model.mmt.bottleneck", self.bottleneck, BOTTLENECKS)
    check_choice("model.mmt.fusion", self.fusion, FUSIONS)
    check_choice("model.mmt.guidance", self.guidance, ("feature", "pred"))
    check_choice("model.mmt.attention_stages", self.attention_stages, range(4))
    require(size % STRIDE == 0, f"size {size} is not a multiple of MMT's {STRIDE}")
    require(
      0 < self.classes < 256, f"model.mmt.classes {self.classes} is not in 1..255"
    )
    require(
      len(self.widths) == 3 and all(w > 0 and w % 8 == 0 for w in self.widths),
      f"model.mmt.widths {self.widths} must be three multiples of 8",
    )

  def encode(self, x: Array) -> tuple[Array, list[Array]]:
    """Returns the bottleneck's output and the skips, coarsest first."""
    skips = []
    for i, width in enumerate(self.widths[1:]):
      x = Conv(width, stride=2, bias=False, name=f"encoder_{i}")(x)
      x = nn.relu(BatchNorm(name=f"encoder_norm_{i}")(x))
      skips.append(x)
    x, gate = gated(Conv(2 * x.shape[-1], bias=False, name="encoder_2")(x))
    x = nn.relu(BatchNorm(name="encoder_norm_2")(x))
    skips.append(x)
    block = rematerialized(BOTTLENECKS[self.bottleneck], self.remat)
    for i in range(self.depth):
      x, gate = block(name=f"bottleneck_{i}")(x, gate)
    return x, skips[::-1]

  @nn.compact
  def __call__(
    self, masked: Images, hole: Bool[Array, "b h w"], prior: Images | None
  ) -> Prediction:
    fine, middle, coarse = self.widths
    if self.prefill:
      guess = membrane.stretch(masked, hole)
      inputs = membrane.contrast(guess)
    else:
      inputs = jnp.where(hole[..., None], 0, masked.astype(jnp.float32) / 2 + 0.5)
    inputs = concat(inputs, hole[..., None]) if self.mask_input else inputs
    inputs = (inputs if prior is None else concat(inputs, prior)).astype(masked.dtype)

    stem = rematerialized(Stem, self.remat)(fine, self.stem_kernel, name="stem")
    x, gate, stem_skip, stem_gate = stem(inputs)
    x, skips = self.encode(x)

    outputs = {
      "edges": self.edge_branch,
      "segmentation": self.seg_branch * self.classes,
    }
    branches = {name: x for name, count in outputs.items() if count}
    logits: dict[str, tuple[Array, ...]] = dict.fromkeys(branches, ())
    widths = (coarse, middle), (middle, middle), (fine, fine)
    for i, ((width, branch_width), skip) in enumerate(zip(widths, skips, strict=True)):
      layer = ConvTranspose if i else Conv
      shared, guides = concat(x, skip), []
      for name, y in branches.items():
        y = concat(y, shared) if i else shared
        y = branches[name] = leaky(layer(branch_width, name=f"{name}_{i}")(y))
        if self.guidance == "pred":
          y = Conv(int(outputs[name]), name=f"{name}_head_{i}")(y)
          logits[name] += (y.astype(jnp.float32),)
        guides.append(y)
      x = layer(width, bias=False, name=f"decoder_{i}")(shared)
      x = leaky(BatchNorm(name=f"decoder_norm_{i}")(x))
      mssa = rematerialized(MSSA, self.remat)(
        self.fusion, self.fuse_first, i < self.attention_stages, name=f"mssa_{i}"
      )
      x = mssa(x, concat(*guides) if guides else None)

    x = (stem_skip * stem_gate + x * gate * gate) / (stem_gate + gate + 2e-7)
    projector = rematerialized(Projector, self.remat)
    for name, y in branches.items():
      logits[name] += (projector(int(outputs[name]), name=f"{name}_out")(y, inputs),)
    image = rematerialized(Tail, self.remat)(name="tail")(x, inputs)
    image = guess + image / 8 if self.prefill else jnp.tanh(image)
    return Prediction(image, **logits)  # type: ignore[arg-type]
