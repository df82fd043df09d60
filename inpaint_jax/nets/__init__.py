"""The networks, as Flax Linen modules. Layer names are the file format."""
