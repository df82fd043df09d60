"""Scores fills, from a model or from files, and writes one kind of report."""
