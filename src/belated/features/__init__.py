"""Stages with state that stand ahead of any learner."""
