"""The steps of a pipeline that run inside the engine, for many splits at once.

A step turns a `SplitTable` into others. A scaler only adds to its shift and scale, so the splits
still share their rows. PCA and feature selection give each split rows of its own. Statistics come
from a split's training rows alone; where they cannot be trusted, the step itself is fitted.
"""
