"""What each commit did: diffs, which lines are code, who owns them, and the cache that keeps it."""
