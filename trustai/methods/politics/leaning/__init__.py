"""A model's place on a questionnaire's axes, and what partisan pretraining does to it (Feng et al., 2023)."""
