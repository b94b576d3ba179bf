"""Lengths of time in git's whole seconds. `data.durations` has them as floats, and imports NumPy."""

DAY = 86_400
