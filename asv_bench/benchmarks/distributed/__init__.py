"""Benchmarks of `fastclf.distributed`, and of validation on a cluster."""
