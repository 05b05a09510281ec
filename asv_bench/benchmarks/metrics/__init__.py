"""Benchmarks of `fastclf.metrics`."""
