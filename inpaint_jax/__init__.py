"""Image inpainting in JAX."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
  from inpaint_jax.errors import InputError
  from inpaint_jax.inpainter import Inpainter

__all__ = ["Inpainter", "InputError"]
_HOMES = {"Inpainter": "inpaint_jax.inpainter", "InputError": "inpaint_jax.errors"}


def __getattr__(name: str) -> Any:
  """Imports on first use, so that `--help` does not wait for JAX."""
  import importlib

  if name not in _HOMES:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  return getattr(importlib.import_module(_HOMES[name]), name)
