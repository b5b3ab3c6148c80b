"""Running models. Only `loading` and what it builds import torch; the rest is safe on a login node."""
