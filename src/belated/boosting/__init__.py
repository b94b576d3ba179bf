"""Histogram trees for gradient boosting, which streams and tables share."""
