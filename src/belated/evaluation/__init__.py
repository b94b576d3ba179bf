"""Judging scores: metrics, baselines and leaks."""
