"""Benchmarks, in one folder for each package of fastclf."""
