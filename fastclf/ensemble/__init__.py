"""Ensembles of any classifier."""

from fastclf.ensemble._bagging import BaggingClassifier

__all__ = ["BaggingClassifier"]
