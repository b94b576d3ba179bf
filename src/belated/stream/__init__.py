"""The label schedule, the engine that drives a learner by it, replay, and the generator."""
