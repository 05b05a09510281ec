"""Parallel loops, the limits on their threads, and the pools that run whole fits."""
