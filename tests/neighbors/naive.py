"""Slow searches and votes, short enough to check by eye."""

from itertools import combinations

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


def leave_p_out_confusion(X, y, k, p):
    n, n_classes = len(y), y.max() + 1
    trains = np.array(list(combinations(range(n), n - p)))
    confusion = np.zeros((n_classes, n_classes))
    for row, distances in enumerate(cdist(X, X)):
        without = trains[(trains != row).all(axis=1)]
        order = np.argsort(distances[without], axis=1, kind="stable")[:, :k]
        votes = np.eye(n_classes)[y[np.take_along_axis(without, order, axis=1)]].sum(axis=1)
        confusion[y[row]] += np.bincount(votes.argmax(axis=1), minlength=n_classes)
    return confusion / len(trains)
