"""Ensembles of any classifier."""

from fastclf._core.public_paths import publish
from fastclf.ensemble._bagging import BaggingClassifier

__all__ = ["BaggingClassifier"]

publish(__name__)
