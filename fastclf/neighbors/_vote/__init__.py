"""Turns a table of neighbours into classes, probabilities and means.

`predict` serves one model, for several k at once, and `bagging` every sample of an ensemble.
Both count in `loops`, nearest voter first, so a shortcut has the bits of the refit.
"""
