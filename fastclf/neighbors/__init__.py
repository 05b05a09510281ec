"""Nearest neighbours: exact and approximate search, prediction, outliers, graphs and condensing."""

from fastclf._core.public_paths import publish
from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.neighbors._condensed import CondensedNearestNeighbor
from fastclf.neighbors._graph import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from fastclf.neighbors._outlier_factor import LocalOutlierFactor
from fastclf.neighbors._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from fastclf.neighbors._regressor import KNeighborsRegressor
from fastclf.neighbors._unsupervised import NearestNeighbors

__all__ = [
    "CondensedNearestNeighbor",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]

publish(__name__)
