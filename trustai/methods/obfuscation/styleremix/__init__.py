"""StyleRemix (Fisher et al., 2024): adapters for style axes, mixed to move an author toward the average."""
