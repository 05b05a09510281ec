"""Scatter statistics, small factorisations, and BLAS's threads."""
