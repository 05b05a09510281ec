"""Slow searches and votes, short enough to check by eye."""

import numpy as np
from scipy.spatial.distance import cdist


def nearest(X, Q, k, metric="euclidean", **params):
    distances = cdist(Q, X, metric, **params)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def hart(X, y, order, metric="euclidean"):
    distances, kept, grew = cdist(X, X, metric), [order[0]], True
    while grew:
        grew = False
        for row in order:
            nearest = kept[distances[row, kept].argmin()]
            if y[nearest] != y[row] and distances[row, nearest] > 0:
                kept, grew = sorted([*kept, row]), True
    return kept


def recall(found, true):
    return (found[:, :, None] == true[:, None, :]).any(axis=1).mean()
