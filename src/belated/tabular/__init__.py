"""Classifiers for small imbalanced tables, as scikit-learn estimators."""
