"""Carrying out a plan on Slurm."""
