"""The statistics of a randomised study of chats with biased models (Fisher et al., 2025)."""
