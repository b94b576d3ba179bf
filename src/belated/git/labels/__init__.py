"""Which commits are fixes, whom they blame, and when each commit landed."""
