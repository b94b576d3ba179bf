"""Grids of runs: the two papers' experiments, and tuning."""
