"""Photos and masks: reading, writing, cropping and pasting back. No JAX here."""
