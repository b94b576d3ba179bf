"""File formats to raw columns, saved archives, and output."""
