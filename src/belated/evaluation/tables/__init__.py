"""Judging table models: splits, baselines, leaks and verdicts."""
