"""Evaluates a model on held-out data, over every device of every host."""

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import tqdm
from etils import epath
from ml_collections import ConfigDict

from inpaint_jax import errors, masks, pictures, runtime, sharding
from inpaint_jax.errors import InputError
from inpaint_jax.evaluation import catalog, figures, papers, report, scorer
from inpaint_jax.evaluation.tally import Tally

if TYPE_CHECKING:
  from inpaint_jax.data.pipeline import Data
  from inpaint_jax.model import Model


def announce(config: ConfigDict) -> None:
  """Checks `config.eval` and says what cannot be computed, before any long work."""
  _check(config)
  _, missing = scorer.load(catalog.choose(config.metrics), _weight_files(config))
  for name, reason in missing.items():
    errors.report(f"{name} will not be computed: {reason}", kind="warning")


def evaluate(
  model: "Model",
  variables: Any,
  data: "Data",
  config: ConfigDict,
  *,
  batch_size: int,
  seed: int,
  workdir: epath.Path,
  step: int,
  weights_hash: str,
) -> report.Report:
  """Returns the report. Every host must call it; the first writes it to `workdir`."""
  _check(config)
  score = scorer.Scorer(config.metrics, _weight_files(config))
  score.check_size(model.size, model.size)
  protocols = list(dict.fromkeys(config.masks))
  shown = max(figures.EXAMPLES // len(protocols), 1)
  totals, examples = Tally(score.names), []
  variables = sharding.replicate(variables)
  first = jax.process_index() == 0

  def batches(protocol: str) -> Iterator[dict[str, np.ndarray]]:
    source = data.eval_batches(
      protocol=protocol,
      count=config.count,
      batch_size=batch_size,
      seed=seed,
      process_index=jax.process_index(),
      process_count=jax.process_count(),
    )
    quiet = None if first else True  # None shows the bar on a terminal only.
    with contextlib.closing(source):
      yield from tqdm.tqdm(source, protocol, unit="batch", leave=False, disable=quiet)

  for protocol in protocols:
    for rows in batches(protocol):
      classes = model.classes if "label" in rows else 0
      fill = _compiled_fill(model, config.samples, bool(classes))
      batch, facts = fill(variables, sharding.global_batch(rows), np.uint32(seed))
      scores, facts = sharding.to_host((score(batch, classes), facts))
      valid = np.flatnonzero(facts["valid"]).tolist()
      if not facts["finite"][valid].all():
        raise InputError(f"the model of step {step} gives NaN or infinite pixels")
      for row in valid:
        totals.add(scores, row, protocol, int(facts["area"][row]) / model.size**2)
      if chosen := [row for row in valid if facts["index"][row] < shown]:
        parts = sharding.to_host([batch[key] for key in ("image", "samples", "hole")])
        examples += [figures.example(*(x[row] for x in parts)) for row in chosen]

  facts = {
    "data": data.describe(),
    "masks": protocols,
    "size": model.size,
    "seed": seed,
    "samples": config.samples,
    "weights_sha256": weights_hash,
  }
  result = report.build(totals, score, facts)
  result["count"] //= len(protocols)
  errors.require(result["count"], "none of the held-out photos to score can be read")
  result |= {"step": step, "process_count": jax.process_count()}
  if config.paper:
    result["paper"] = papers.compare(config.paper, result)
  if first:
    report.write(result, examples, report.Files.beside(workdir / "eval.json"))
  return result


def _check(config: ConfigDict) -> None:
  for field, least in {"count": 0, "samples": 1}.items():
    if config[field] < least:
      raise InputError(f"eval.{field} must be {least} or more, not {config[field]}")
  if not config.masks:
    raise InputError("eval.masks is empty; name a protocol, such as center")
  for protocol in config.masks:
    masks.check(protocol)
  papers.check(config.paper)


def _weight_files(config: ConfigDict) -> scorer.WeightFiles:
  fields = scorer.WeightFiles._fields
  return scorer.WeightFiles(*(config[f"{name}_weights"] for name in fields))


@functools.cache
def _compiled_fill(model: "Model", samples: int, segment: bool) -> Any:
  def fill(variables: Any, batch: dict[str, jax.Array], seed: jax.Array) -> Any:
    # A picture's keys follow from its index, whichever batch or host it falls to.
    def keys(index: jax.Array) -> jax.Array:
      key = jax.random.fold_in(jax.random.key(seed), index)
      return jax.vmap(functools.partial(jax.random.fold_in, key))(jnp.arange(samples))

    image, hole = pictures.from_uint8(batch["image"]), batch["hole"]
    output = model.fill(variables, image, hole, jax.vmap(keys)(batch["index"]), segment)
    batch = batch | {"samples": pictures.to_uint8(output.image)}
    if segment:
      batch["segmentation"] = output.extras["segmentation"][:, 0]
    return batch, {
      "index": batch["index"],
      "valid": batch["valid"],
      "area": hole.sum((1, 2)),
      "finite": jnp.isfinite(output.image).all((1, 2, 3, 4)),
    }

  return runtime.jit(fill, out_shardings=(sharding.by_example(), sharding.replicated()))
