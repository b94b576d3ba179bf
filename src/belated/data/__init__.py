"""The schema, and the one reading of raw values as numbers, categories and times."""
