"""Starts. Each takes a problem and a rank, and returns a model together with its own name."""
