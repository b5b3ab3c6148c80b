"""A study in which people chat with a model that may be biased, and are asked before and after."""
