"""Tasks from a folder of photographs."""
