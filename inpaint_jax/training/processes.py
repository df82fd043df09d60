"""Joining a run's processes, and stopping them together."""

import contextlib
import signal
from collections.abc import Callable, Iterator

import jax
from jax.experimental import multihost_utils


class Stopped(Exception):
  """The run was asked to stop, and has saved."""


def join(detect: bool, coordinator: str, count: int, index: int) -> None:
  """Starts JAX's distributed runtime, if asked. Nothing is probed unless `detect`."""
  if coordinator:
    jax.distributed.initialize(
      coordinator,
      count,
      index,
      cluster_detection_method="deactivate",
      coordinator_bind_address=coordinator,
    )
  elif detect:
    jax.distributed.initialize()


def is_first() -> bool:
  return jax.process_index() == 0


@contextlib.contextmanager
def first_host_first(name: str) -> Iterator[None]:
  """The other hosts enter only when the first has left, and find what it wrote."""
  if not is_first():
    multihost_utils.sync_global_devices(name)
  yield
  if is_first() and jax.process_count() > 1:
    multihost_utils.sync_global_devices(name)


@contextlib.contextmanager
def stop_notice() -> Iterator[Callable[[], bool]]:
  """Yields a poll for SIGTERM, which all hosts call once a step and answer alike."""
  if jax.distributed.is_initialized():  # Its runtime catches the signal.
    polls = iter(range(2**31))
    yield lambda: multihost_utils.reached_preemption_sync_point(next(polls))
    return
  received: list[int] = []
  previous = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
  try:
    yield lambda: bool(received)
  finally:
    signal.signal(signal.SIGTERM, previous)
