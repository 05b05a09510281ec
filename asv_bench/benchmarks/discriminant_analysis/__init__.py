"""Benchmarks of `fastclf.discriminant_analysis`."""
