"""Turns a checkpoint of the authors' MMT into a model folder's content."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from inpaint_jax import defaults
from inpaint_jax.errors import InputError, require
from inpaint_jax.frozen.convert import StateDict
from inpaint_jax.model import Model
from inpaint_jax.storage import folders
from inpaint_jax.storage.formats import Flat

_BRANCHES = {"edges": "edge", "segmentation": "seg"}


class _Translation:
  """Each method moves one kind of layer from the release's name to ours."""

  def __init__(self, tensors: Mapping[str, np.ndarray]):
    self.state, self.names, self.weights = StateDict(tensors), set(tensors), Flat()

  def put(self, name: str, array: np.ndarray, collection: str = "params") -> None:
    self.weights[f"generator.{collection}.{name}"] = array

  def kernel(self, theirs: str) -> np.ndarray:
    weight = self.state.take(f"{theirs}.weight")
    require(weight.ndim == 4, f"{theirs}.weight is not a convolution's")
    if weight.shape[2:] == (4, 4):  # Only transposed convolutions are 4x4.
      return weight[:, :, ::-1, ::-1].transpose(2, 3, 0, 1)
    return weight.transpose(2, 3, 1, 0)

  def conv(self, ours: str, *theirs: str, dense: bool = False) -> None:
    """Several convolutions of one input become one wide one."""
    kernel = np.concatenate([self.kernel(name) for name in theirs], -1)
    self.put(f"{ours}.kernel", kernel[0, 0] if dense else kernel)
    if f"{theirs[0]}.bias" in self.names:
      biases = [self.state.take(f"{name}.bias") for name in theirs]
      self.put(f"{ours}.bias", np.concatenate(biases))

  def gated(self, ours: str, theirs: str) -> None:
    self.conv(ours, f"{theirs}.conv", f"{theirs}.gate")

  def norm(self, ours: str, theirs: str) -> None:
    take = self.state.take
    self.put(f"{ours}.scale", take(f"{theirs}.weight"))
    self.put(f"{ours}.bias", take(f"{theirs}.bias"))
    self.put(f"{ours}.mean", take(f"{theirs}.running_mean"), "batch_stats")
    self.put(f"{ours}.variance", take(f"{theirs}.running_var"), "batch_stats")

  def adn(self, ours: str, theirs: str) -> None:
    embed, scale, shift = (f"{theirs}.{part}.0" for part in ("embed", "scale", "bias"))
    self.put(f"{ours}.embed_kernel", self.kernel(embed)[0, 0])
    self.put(f"{ours}.embed_bias", self.state.take(f"{embed}.bias"))
    of_features, of_guide = np.split(self.kernel(shift)[0, 0], 2)
    self.put(f"{ours}.shift.kernel", of_features)
    self.put(f"{ours}.project_kernel", np.hstack([self.kernel(scale)[0, 0], of_guide]))
    biases = [self.state.take(f"{name}.bias") for name in (scale, shift)]
    self.put(f"{ours}.project_bias", np.concatenate(biases))

  def encoder(self, depth: int) -> None:
    for i, name in enumerate(("conv1", "conv2", "conv21", "conv22")):
      self.gated(f"stem.conv_{i}", name)
    for i, name in {0: "bn1", 1: "bn20", 3: "bn2"}.items():
      self.norm(f"stem.norm_{i}", name)
    for i in range(2):
      self.conv(f"encoder_{i}", f"enc_{i + 1}.0")
      self.norm(f"encoder_norm_{i}", f"enc_{i + 1}.1")
    self.gated("encoder_2", "enc_3")
    self.norm("encoder_norm_2", "enc_3.post.0")
    for i in range(depth):
      ours, theirs = f"bottleneck_{i}", f"bottleneck_{i + 1}"
      for j in range(4):
        self.conv(f"{ours}.path_{j}", f"{theirs}.block0{j}.1")
      for part in ("gate", "fuse"):
        self.conv(f"{ours}.{part}", f"{theirs}.{part}.0")
      self.put(f"{ours}.choose.kernel", self.state.take(f"{theirs}.W"))
      self.norm(f"{ours}.norm", f"{theirs}.post.0")

  def decoder(self) -> None:
    for i in range(3):
      self.conv(f"decoder_{i}", f"dec_{3 - i}.0")
      self.norm(f"decoder_norm_{i}", f"dec_{3 - i}.1")
      for branch, short in _BRANCHES.items():
        self.conv(f"{branch}_{i}", f"{short}_dec_{3 - i}.conv_block.0")
      ours, theirs = f"mssa_{i}", f"att_{3 - i}"
      for part in ("query", "key", "value"):
        self.conv(f"{ours}.{part}", f"{theirs}.{part}_embedding", dense=True)
      self.adn(f"{ours}.fuse_attention", f"{theirs}.denorm_1")
      self.adn(f"{ours}.fuse_forward", f"{theirs}.denorm_2")
      forward = {"scale": "scale.0", "hidden": "bias.0", "shift": "bias.2"}
      for part, name in forward.items():
        self.conv(f"{ours}.{part}", f"{theirs}.{name}")

  def heads(self) -> None:
    self.conv("tail.up", "Tconv")
    self.norm("tail.up_norm", "bn3")
    self.gated("tail.gated", "tail1")
    for i in range(3):
      self.conv(f"tail.conv_{i}", f"tail2.conv{i + 1}")
      self.norm(f"tail.norm_{i}", f"tail2.bn{i + 1}")
    self.conv("tail.out", "out.0")
    for branch, short in _BRANCHES.items():
      self.conv(f"{branch}_out.up", f"{short}_projector.TConv.0")
      self.gated(f"{branch}_out.gated", f"{short}_projector.gatedConv")
      self.conv(f"{branch}_out.out", f"{short}_projector.out")


def translate(
  checkpoint: Mapping[str, Any], source: str
) -> tuple[dict[str, Any], Flat]:
  """`checkpoint` is the authors' whole file, or only the generator's state dict."""
  generator = checkpoint.get("generator", checkpoint)
  tensors = {
    str(name).removeprefix("module.").removeprefix("MMTModule."): array
    for name, array in (generator.items() if isinstance(generator, Mapping) else ())
    if isinstance(array, np.ndarray) and not str(name).endswith("num_batches_tracked")
  }
  depth = sum(name.endswith(".W") for name in tensors)
  translation = _Translation(tensors)
  try:
    translation.encoder(depth)
    translation.decoder()
    translation.heads()
    translation.state.finish()
  except ValueError as error:
    raise InputError(
      f"{source} is not a generator of the authors' MMT (g_*.pth): {error}"
    ) from None
  weights, section = translation.weights, defaults.mmt().model
  classes = len(tensors["seg_projector.out.bias"])
  section.mmt.update(mask_input=False, depth=depth, classes=classes)
  folders.as_variables(Model.build(section.to_dict()), weights, source)
  finite = all(np.isfinite(array).all() for array in weights.values())
  require(finite, f"{source} holds weights that are NaN or infinite")
  return folders.describe(section.to_dict(), {"imported_from": source}), weights
