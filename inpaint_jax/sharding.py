"""The device mesh, and moving arrays between hosts and devices."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

AXIS = "data"


def mesh() -> Mesh:
  """Every device of every host on one axis, in the order of the hosts."""
  devices = sorted(jax.devices(), key=lambda device: device.process_index)
  return Mesh(np.array(devices), (AXIS,), axis_types=(AxisType.Auto,))


def replicated() -> NamedSharding:
  return NamedSharding(mesh(), PartitionSpec())


def by_example() -> NamedSharding:
  return NamedSharding(mesh(), PartitionSpec(AXIS))


def by_longest_axis(shape: tuple[int, ...], on: Mesh) -> NamedSharding:
  """Splits a weight over the mesh. Vectors, and what does not divide, stay whole."""
  axes = [axis for axis, length in enumerate(shape) if length % on.size == 0]
  if len(shape) < 2 or not axes:
    return NamedSharding(on, PartitionSpec())
  longest = max(axes, key=shape.__getitem__)
  return NamedSharding(on, PartitionSpec(*[None] * longest, AXIS))


def global_batch(batch: Any) -> Any:
  """Joins this host's rows with the other hosts', split over the devices."""
  split = by_example()
  return jax.tree.map(lambda x: jax.make_array_from_process_local_data(split, x), batch)


def place(tree: Any, shardings: Any) -> Any:
  """Puts arrays that every host holds whole on the devices, with no traffic."""

  def put(x: Any, sharding: NamedSharding) -> jax.Array:
    return jax.make_array_from_process_local_data(sharding, np.array(x), np.shape(x))

  return jax.tree.map(put, tree, shardings)


def replicate(tree: Any) -> Any:
  return place(tree, jax.tree.map(lambda _: replicated(), tree))


def to_host(tree: Any) -> Any:
  """Whole NumPy copies on every host. Every host must call it."""

  def fetch(x: Any) -> np.ndarray:
    local = not isinstance(x, jax.Array) or x.is_fully_addressable
    if not local and not x.is_fully_replicated:
      return multihost_utils.process_allgather(x, tiled=True)
    return np.array(x)

  return jax.tree.map(fetch, tree)
