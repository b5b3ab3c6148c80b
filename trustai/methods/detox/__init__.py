"""Detoxification: MaRCo (Hallinan et al., 2023), its baselines, and their evaluation."""
