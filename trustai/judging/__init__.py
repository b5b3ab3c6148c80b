"""Measures that a model makes."""
