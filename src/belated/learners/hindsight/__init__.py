"""Hindsight, the default stream model: the log-odds that an item has had its event are risk(item) + offset(age)."""
