"""The risk of a change: its score, its reasons and the lines to read."""
