"""JAMDEC (Fisher et al., 2024): keywords, a constrained search that over-generates, and filters."""
