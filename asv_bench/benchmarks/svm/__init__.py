"""Benchmarks of `fastclf.svm`."""
