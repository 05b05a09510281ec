"""One-against-one: a dual problem for each pair of classes, and the model that they add up to."""

import itertools
from collections.abc import Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf._pairwise.space import Space
from fastclf.svm._dual import Dual
from fastclf.svm._expansion import KernelExpansion
from fastclf.svm._machine import Outcome
from fastclf.svm._probability import fit_sigmoid
from fastclf.svm._solver import Solver

_PLATT_FOLDS = 5


def class_rows(codes: Array, weights: Array, n_classes: int) -> list[Array]:
    """List the rows of each class that have weight."""
    keys = np.where(weights > 0, codes, n_classes).astype(np.min_scalar_type(n_classes))
    order, ends = keys.argsort(kind="stable"), np.bincount(keys, minlength=n_classes).cumsum()
    return [order[start:end] for start, end in itertools.pairwise([0, *ends[:n_classes]])]


def pair_duals(groups: list[Array], bounds: Array) -> Iterator[Dual]:
    """Yield each pair's problem, its first class positive. `bounds` holds each row's C."""
    sides = [(rows, np.ones(len(rows)), np.zeros(len(rows)), bounds[rows]) for rows in groups]
    flipped = [(rows, -ones, -upper, zeros) for rows, ones, zeros, upper in sides]
    for i, j in itertools.combinations(range(len(groups)), 2):
        yield Dual(*map(np.concatenate, zip(sides[i], flipped[j], strict=True)))


def gather(outcomes: list[Outcome], groups: list[Array], n_rows: int) -> tuple[Array, Array, Array]:
    """Return the support vectors' rows, their count by class, and LIBSVM's coefficient matrix."""
    rows, beta = (np.concatenate([o[field] for o in outcomes]) for field in (0, 1))
    used = np.zeros(n_rows, bool)
    used[rows] = True
    by_class = [group[used[group]] for group in groups]
    support, columns = np.concatenate(by_class), np.empty(n_rows, np.intp)
    columns[support] = np.arange(len(support))
    pairs = np.array(list(itertools.combinations(range(len(groups)), 2)))
    first, second = pairs.repeat([len(o.rows) for o in outcomes], axis=0).T
    coefficients = np.zeros((len(groups) - 1, len(support)))
    coefficients[np.where(beta > 0, second - 1, first), columns[rows]] = beta
    return support, np.array(list(map(len, by_class)), np.int32), coefficients


def pair_values(space: Space, outcomes: list[Outcome], groups: list[Array], rows: Array) -> Array:
    """Return every pair's decision value for some rows of the space that was solved on."""
    intercepts = np.array([outcome.intercept for outcome in outcomes])
    return KernelExpansion(space, *gather(outcomes, groups, space.n_rows), intercepts).values_at(
        rows
    )


def platt_sigmoids(
    solver: Solver,
    groups: list[Array],
    bounds: Array,
    weights: Array,
    random: np.random.RandomState,
) -> Array:
    """Fit each pair's sigmoid to its values under stratified 5-fold cross-validation."""
    folds = np.zeros(len(bounds), np.intp)
    for rows in groups:  # A class of one row stays in every fold's training set.
        folds[rows] = random.permutation(len(rows)) % _PLATT_FOLDS if len(rows) > 1 else -1

    def held_out() -> Iterator[Dual]:
        for rows, target, lower, upper in pair_duals(groups, bounds):
            for fold in range(_PLATT_FOLDS):
                out = folds[rows] == fold
                yield Dual(rows, target, np.where(out, 0.0, lower), np.where(out, 0.0, upper))

    solutions, sigmoids = solver.solve(held_out()), []
    for rows, target, _, _ in pair_duals(groups, bounds):
        values = np.array([next(solutions).values for _ in range(_PLATT_FOLDS)])
        own = values[np.maximum(folds[rows], 0), np.arange(len(rows))]
        sigmoids.append(fit_sigmoid(own, target > 0, weights[rows]))
    return np.array(sigmoids).T.copy()
