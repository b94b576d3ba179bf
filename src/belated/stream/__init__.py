"""Streams whose labels arrive late: the label schedule, and what drives and judges a learner through it."""
