"""Benchmarks of `fastclf.decomposition`."""
