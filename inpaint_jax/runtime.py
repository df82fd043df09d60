"""How programs are compiled on this machine: precision, options and the cache."""

import ctypes
import functools
import mmap
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from inpaint_jax.errors import check_choice

PRECISIONS = ("auto", "float32", "bfloat16")


def dtype(precision: str) -> Any:
  """The type of activations. Weights, statistics and losses are always float32."""
  check_choice("precision", precision, PRECISIONS)
  if precision == "auto":
    precision = "bfloat16" if _bfloat16_is_faster() else "float32"
  return jnp.dtype(precision)


def _bfloat16_is_faster() -> bool:
  device = jax.local_devices()[0]
  if device.platform == "gpu":  # Before Ampere, NVIDIA's cards only emulate it.
    return not str(device.compute_capability).startswith(("5.", "6.", "7."))
  if device.platform == "cpu":
    return _cpu_has_bfloat16()
  return device.platform == "tpu"


@functools.cache
def _cpu_has_bfloat16() -> bool:
  features = Path("/proc/cpuinfo")
  return features.exists() and " avx512_bf16" in features.read_text()


def jit(function: Callable, **options: Any) -> Any:
  """`jax.jit` with the compiler options that this platform needs to be fast."""
  if jax.default_backend() == "cpu":  # bfloat16 convolutions gain only through oneDNN.
    options["compiler_options"] = {"xla_cpu_experimental_onednn_custom_call": True}
  return jax.jit(function, **options)


def cache_dir() -> Path:
  """Where converted weights and compiled programs are kept."""
  return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "inpaint_jax")


def cores() -> int:
  """How many this process may use."""
  has_affinity = hasattr(os, "sched_getaffinity")
  return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def enable_compile_cache() -> None:
  """Keeps compiled programs between runs, unless the user has chosen a place."""
  if not jax.config.jax_compilation_cache_dir:
    # oneDNN aborts in a program that was compiled for fewer cores.
    folder = cache_dir() / "compiled" / f"{cores()}-cores"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory(working_bytes: int = 0) -> None:
  """Has glibc reuse blocks of up to 2 GiB, where the CPU is the device.

  By default, each step maps its working memory afresh, and spends up to a third of its
  time on page faults. But glibc can end up holding a few copies of a block, so a larger
  one is kept only if four times `working_bytes` fit in memory. This changes the whole
  process, so only training calls it.
  """
  if platform.libc_ver()[0] != "glibc" or jax.default_backend() != "cpu":
    return
  roomy = 0 < 4 * working_bytes < os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
  trim_threshold, mmap_threshold, mmap_max, arena_max = -1, -3, -4, -8  # From malloc.h.
  options = {trim_threshold: -1, mmap_threshold: 2**31 - 1, arena_max: 1}
  for option, value in (options | {mmap_max: 0 if roomy else 2**16}).items():
    ctypes.CDLL(None).mallopt(option, value)
