"""Hindsight's additive and sharp members, and the sample, bins and timing that they share."""
