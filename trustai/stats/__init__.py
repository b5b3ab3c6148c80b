"""Statistics, with no knowledge of models."""
