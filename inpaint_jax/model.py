"""A model: an optional prior, then a generator.

TransInpaint is the CT with TENet, MMT is its generator alone, and the hybrid is the CT
with MMT's generator. Training, storage, filling and scoring know only the two roles.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Key

from inpaint_jax import borrowing, instances, ops, palette, runtime
from inpaint_jax.errors import check_choice, require
from inpaint_jax.frozen import detr
from inpaint_jax.nets.ct import CT, Context
from inpaint_jax.nets.mmt import MMT
from inpaint_jax.nets.prediction import Prediction
from inpaint_jax.nets.tenet import TENet
from inpaint_jax.sampling import Sampler

# Flax variables under "prior" and "generator"; arrays under "palette" and "detr".
Variables = dict[str, Any]

GENERATORS: dict[str, Any] = {"tenet": TENet, "mmt": MMT}


class Output(NamedTuple):
  """Several fills of each picture, and what the model drew on the way."""

  image: Float[Array, "b n h w 3"]
  extras: dict[str, Array]


def architecture(section: Mapping[str, Any]) -> dict[str, Any]:
  """The fields of a config's `model` section that its networks use."""
  check_choice("model.prior", section["prior"], ("ct", "none"))
  check_choice("model.generator", section["generator"], GENERATORS)
  used = ["size", "prior", "generator", "borrow", section["generator"]]
  used += ["ct", "sampling"] if section["prior"] == "ct" else []
  return {name: section[name] for name in used}


def stage_names(section: Mapping[str, Any]) -> list[str]:
  """The stages that train a model, in order. They name its checkpoint folders."""
  last = "texture" if section["generator"] == "tenet" else section["generator"]
  return [last] if section["prior"] == "none" else ["prior", last]


@dataclasses.dataclass(frozen=True)
class Model:
  size: int
  generator: TENet | MMT
  prior: CT | None
  sampler: Sampler | None
  borrow: float
  dtype: Any

  @classmethod
  def build(
    cls, section: Mapping[str, Any], precision: str = "float32", remat: bool = False
  ) -> "Model":
    spec, dtype = architecture(section), runtime.dtype(precision)

    def fields(name: str) -> dict[str, Any]:
      return {k: tuple(v) if isinstance(v, list) else v for k, v in spec[name].items()}

    generator = GENERATORS[spec["generator"]](**fields(spec["generator"]), remat=remat)
    size, strength = spec["size"], spec["borrow"]
    generator.check(size)
    require(strength >= 0, f"model.borrow {strength} must not be negative")
    require(
      not strength or size % borrowing.SIDE == 0,
      f"model.borrow needs a size that is a multiple of {borrowing.SIDE}, not {size}",
    )
    if "ct" not in spec:
      return cls(size, generator, None, None, strength, dtype)
    prior = CT(**fields("ct"), dtype=dtype, remat=remat)
    prior.check(size)
    return cls(size, generator, prior, Sampler(**fields("sampling")), strength, dtype)

  @property
  def stochastic(self) -> bool:
    """Whether different keys give different fills."""
    return self.prior is not None

  @property
  def detects(self) -> bool:
    """Whether the model needs DETR's weights."""
    return self.prior is not None and self.prior.instance_tokens != "none"

  @property
  def classes(self) -> int:
    """How many classes the model segments; 0 if it does not."""
    mmt = self.generator
    return mmt.classes if isinstance(mmt, MMT) and mmt.seg_branch else 0

  def init(self, key: Array) -> Variables:
    """Random variables, all that a model folder holds."""
    prior_key, generator_key, palette_key = jax.random.split(key, 3)
    image = jnp.zeros((1, self.size, self.size, 3))
    hole, prior = image[..., 0] > 0, image if self.prior else None
    variables: Variables = {}
    variables["generator"] = self.generator.init(generator_key, image, hole, prior)
    if self.prior:
      cells, context = palette.touched(hole, self.prior.grid), None
      if self.detects:
        nothing = (jnp.zeros((1, instances.MOST, n)) for n in (92, 4, 256))
        context = self._context(instances.select(*nothing), hole)
      variables["prior"] = self.prior.init(prior_key, cells.astype(int), cells, context)
      shape = (self.prior.colours, 3)
      variables["palette"] = jax.random.uniform(palette_key, shape, minval=-1)
    return variables

  def detect(self, variables: Variables, image: Array) -> instances.Instances:
    assert self.prior
    image = ops.resize(image, (self.prior.detector_size,) * 2).astype(self.dtype)
    return instances.select(*detr.apply(variables["detr"], image))

  def _context(self, visible: instances.Instances, hole: Array) -> Context:
    missing = jnp.full(len(hole), instances.MISSING)
    return Context(missing, instances.bounding_box(hole), visible)

  def context(self, variables: Variables, image: Array, hole: Array) -> Context | None:
    """What DETR finds with the hole painted black; None without a detector."""
    if not self.detects:
      return None
    visible = self.detect(variables, jnp.where(hole[..., None], -1, image))
    return self._context(visible, hole)

  def sample_prior(
    self, variables: Variables, image: Array, hole: Array, keys: Key[Array, "b n"]
  ) -> Float[Array, "bn h w 3"]:
    """`n` enlarged priors for each picture. DETR and the class head run once."""
    assert self.prior and self.sampler
    ct, colours = self.prior, variables["palette"]
    tokens = palette.encode(colours, image, ct.grid)
    unknown = palette.touched(hole, ct.grid)
    context = self.context(variables, image, hole)

    def apply(tokens: Array, unknown: Array, cells: Array | None) -> Any:
      return ct.apply(variables["prior"], tokens, unknown, context, cells)

    if context is not None:
      _, class_logits = apply(tokens, unknown, tokens[:, :0])
      context = context._replace(missing_class=class_logits.argmax(-1))
    tokens, unknown, context = _repeat((tokens, unknown, context), keys.shape[1])
    tokens = self.sampler(lambda *args: apply(*args)[0], tokens, unknown, keys.ravel())
    return palette.decode(colours, tokens, self.size)

  def generate(
    self,
    generator: Variables,
    image: Array,
    hole: Array,
    prior: Array | None,
    **kw: Any,
  ) -> Any:
    """Runs the generator on the known pixels. `kw` goes to Flax's `apply`."""
    masked = jnp.where(hole[..., None], 0, image).astype(self.dtype)
    prior = None if prior is None else prior.astype(self.dtype)
    return self.generator.apply(generator, masked, hole, prior, **kw)

  def fill(
    self,
    variables: Variables,
    image: Float[Array, "b h w 3"],
    hole: Bool[Array, "b h w"],
    keys: Key[Array, "b n"],
    extras: bool = False,
  ) -> Output:
    """One fill for each key. Known pixels are kept, and hidden ones never read."""
    (b, n), prior = keys.shape, None
    image = jnp.where(hole[..., None], 0, image)
    if self.prior:
      prior = self.sample_prior(variables, image, hole, keys)
      image, hole = _repeat((image, hole), n)
    predicted: Prediction = self.generate(variables["generator"], image, hole, prior)
    drawn = {"prior": prior, "coarse": predicted.coarse}
    if predicted.edges:
      drawn["edges"] = jax.nn.sigmoid(predicted.edges[-1][..., 0])
    if predicted.segmentation:
      drawn["segmentation"] = predicted.segmentation[-1].argmax(-1)
    filled = jnp.where(hole[..., None], predicted.image, image)
    if self.borrow:
      filled = jax.vmap(borrowing.add, (0, 0, None))(filled, hole, self.borrow)
    output = Output(
      filled, {name: x for name, x in drawn.items() if extras and x is not None}
    )
    output = output if self.prior else _repeat(output, n)
    return jax.tree.map(lambda x: x.reshape(b, n, *x.shape[1:]), output)


def _repeat(tree: Any, times: int) -> Any:
  return jax.tree.map(lambda x: jnp.repeat(x, times, axis=0), tree)
