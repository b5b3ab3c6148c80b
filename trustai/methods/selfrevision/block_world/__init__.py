"""A table of blocks, on which plans are carried out and scored with no judge."""
