"""Live use: the monitor, its ids, nightly files, and saved states."""
