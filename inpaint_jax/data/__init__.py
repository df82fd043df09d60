"""Photos and labels on disk, turned into batches."""
