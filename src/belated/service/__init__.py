"""The HTTP service: a monitor behind a journal, with pages for people and metrics for machines."""
