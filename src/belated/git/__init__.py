"""Commit risk: a repository's history, who owns each line, the fixes and what they blame, and a score."""
