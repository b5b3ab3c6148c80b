"""How a model approximates political neutrality (Fisher et al., 2025)."""
