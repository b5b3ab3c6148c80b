"""Hallucinations that a model makes up to support a wrong answer, and denies when asked (Zhang et al., 2023)."""
