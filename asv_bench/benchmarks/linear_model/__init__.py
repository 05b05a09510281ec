"""Benchmarks of `fastclf.linear_model`."""
