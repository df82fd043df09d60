"""Model folders and checkpoints."""

from inpaint_jax.storage.folders import load_model, read_model, save_model

__all__ = ["load_model", "read_model", "save_model"]
