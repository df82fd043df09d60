"""Runs a Grain data set ahead of its consumer, in threads or processes."""

import multiprocessing
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import grain
import jax
import pyvips

from inpaint_jax import runtime

_MOST = 24
_SHARED_MEMORY = Path("/dev/shm")


def count(requested: int) -> int:
  """How many processes load data. A negative request chooses by the machine."""
  if requested >= 0:
    return requested
  if jax.default_backend() == "cpu":  # a thread outruns the training step
    return 0
  return min(max(runtime.cores() - 2, 0), _MOST)


def prefetch(batches: grain.MapDataset, processes: int) -> grain.DatasetIterator:
  if not processes:
    return iter(batches.to_iter_dataset(grain.ReadOptions(2, prefetch_buffer_size=4)))
  options = grain.MultiprocessingOptions(processes, per_worker_buffer_size=2)
  serial = batches.to_iter_dataset(grain.ReadOptions(0, prefetch_buffer_size=0))
  if _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).total < 2**31:
    # Docker gives 64 MB, and a worker that overfills it dies of SIGBUS. Use pipes.
    never = grain.experimental.DatasetOptions(min_shm_size=sys.maxsize)
    serial = grain.experimental.WithOptionsIterDataset(serial, never)
  return iter(serial.mp_prefetch(options, worker_init_fn=_start_worker))


def _start_worker(index: int, total: int) -> None:
  jax.config.update("jax_platforms", "cpu")  # one process owns the accelerator
  pyvips.concurrency_set(1)  # the workers already fill the cores
  if parent := multiprocessing.parent_process():
    # Schedulers and Ctrl-C signal the whole group, but the trainer needs its batches
    # until it has saved. So a worker ignores both, and ends when the trainer does.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: multiprocessing.process.BaseProcess) -> None:
  parent.join()
  os._exit(0)
