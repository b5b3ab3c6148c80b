"""Generalised linear models, a block of rows at a time."""
