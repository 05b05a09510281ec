"""Benchmarks of `fastclf.neighbors`."""
