"""Benchmarks of cross-validation."""
