"""A path on the image for each step of a plan."""
