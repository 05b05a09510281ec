"""Benchmarks of `fastclf.ensemble`."""
