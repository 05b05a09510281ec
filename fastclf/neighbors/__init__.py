"""Nearest neighbours: exact and approximate search, classification, and Hart's condensing."""

from fastclf._core.public_paths import publish
from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.neighbors._condensed import CondensedNearestNeighbor
from fastclf.neighbors._unsupervised import NearestNeighbors

__all__ = ["CondensedNearestNeighbor", "KNeighborsClassifier", "NearestNeighbors"]

publish(__name__)
