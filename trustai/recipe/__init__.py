"""From YAML to validated points."""
