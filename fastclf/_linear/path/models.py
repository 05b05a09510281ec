"""Fit whole models on many training sets: their class weights, their classes and their starts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import weigh_labels
from fastclf._core.protocols.splits import TrainingSets
from fastclf._linalg.blas import project
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path.driver import Objective, PathSolutions, solve_paths
from fastclf._linear.reduction import Demand, reduce_columns

_PASSES = 30  # That a typical fit takes at one penalty.
_LEAD_IN, _MOST_DECADES = 150, 8  # The passes of `_lead_in`, and its penalties.


def one_set(codes: Array, weights: Array) -> TrainingSets:
    """Return the training set of all the rows."""
    return TrainingSets(np.array([0, len(codes)]), np.arange(len(codes)), codes, weights)


def class_masses(sets: TrainingSets, n_classes: int) -> Array:
    """Return the weight of each class in each set."""
    count = len(sets.starts) - 1
    cells = np.repeat(np.arange(count) * n_classes, np.diff(sets.starts)) + sets.targets
    return np.bincount(cells, sets.weights, count * n_classes).reshape(count, n_classes)


def class_factors(class_weight: Any, classes: Array, masses: Array) -> Array:
    """Return the class weights of each set, given its `class_masses`, which are all positive."""
    if class_weight == "balanced":
        return masses.mean(axis=1, keepdims=True) / masses
    labels = weigh_labels(classes, np.ones(len(classes)), class_weight)
    if len(labels.classes) < len(classes):
        raise ValueError("A class has no weight, so a fit would have fewer classes.")
    return np.broadcast_to(labels.class_weights, masses.shape)


def against_rest(factors: Array, k: Any) -> Array:
    """Return the class weights in class k's own model: among more than two, only its own apply."""
    n_classes = factors.shape[-1]
    return factors if n_classes == 2 else np.where(np.arange(n_classes) == k, factors, 1.0)


def _weigh(sets: TrainingSets, factors: Array | None) -> Array:
    if factors is None:
        return sets.weights
    owners = np.repeat(np.arange(len(factors)), np.diff(sets.starts))
    return np.asarray(sets.weights * factors[owners, sets.targets])


def _fits(sets: TrainingSets, factors: Array | None, objective: Objective) -> TrainingSets:
    """List the fits, without rows of weight 0. Those of one class against the rest are together."""
    if not (kept := sets.weights > 0).all():
        starts = np.append(0, kept.cumsum())[sets.starts]
        sets = TrainingSets(starts, *(part[kept] for part in sets[1:]))
    if objective.n_models == 1:
        return sets._replace(weights=_weigh(sets, factors))
    models = np.arange(objective.n_models)
    weights = [
        _weigh(sets, factors if factors is None else against_rest(factors, k)) for k in models
    ]
    starts = np.append(0, sets.starts[1:] + models[:, None] * len(sets.rows))
    codes = (sets.targets == models[:, None]).ravel()
    return TrainingSets(starts, np.tile(sets.rows, len(models)), codes, np.concatenate(weights))


def cold_start(objective: Objective, n_features: int, masses: Array) -> Array:
    """Return the start of each fit whose classes have these weights."""
    theta = np.zeros((*masses.shape[:-1], n_features + 1, objective.n_outputs))
    # From its prior, a rare class has so little curvature that the first step overshoots.
    if any(objective.intercept) and objective.n_classes == 2 and not objective.hinge:
        with np.errstate(divide="ignore"):
            theta[..., -1, 0] = np.clip(np.log(masses[..., 1]) - np.log(masses[..., 0]), -2, 2)
    return theta


def _lead_in(X: Matrix, fits: TrainingSets, objective: Objective, first: Penalty) -> list[Penalty]:
    """List stronger penalties to go through first, where the rows are few enough to be separable.

    From 0, rows would cross the hinge's nearly hard margin a few at a time, for hundreds of steps.
    """
    n_rows = len(fits.rows) / (len(fits.starts) - 1)
    if not objective.hinge or first.l1 or sparse.issparse(X) or 2 * X.shape[1] < n_rows:
        return []
    with np.errstate(all="ignore"):
        rows = X[fits.rows[: fits.starts[1]]]
        decades = np.log10(rows.var(axis=0).sum() * fits.weights.mean() / first.l2)
    count = int(np.nan_to_num(decades).clip(0, _MOST_DECADES))
    return [Penalty(first.l2 * 10.0**k) for k in range(count, 0, -1)]


def demand_of(
    objective: Objective, penalties: Sequence[Penalty], n_sets: float, heaviest: float
) -> Demand:
    """Describe the work of fitting so many sets, each as large as the table."""
    l2, l1 = penalties[-1]
    passes = n_sets * objective.n_models * (_PASSES * len(penalties) + _LEAD_IN * objective.hinge)
    stiffness = heaviest / l2 if l2 and not l1 else math.inf
    return Demand(objective.n_outputs, passes, objective.intercept.free, stiffness, objective.tol)


def fit_models(
    X: Matrix,
    sets: TrainingSets,
    objective: Objective,
    penalties: Sequence[Penalty],
    factors: Array | None = None,
    starts: Array | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> PathSolutions:
    """Fit each set for each penalty: see `solve_paths`. A `theta` has a column for each hyperplane.

    `factors` has the class weights of each set, and `starts` a `theta`.
    """
    fits, count, used = _fits(sets, factors, objective), len(sets.starts) - 1, np.zeros(X.shape[0])
    used[fits.rows] = 1
    tables = len(sets.rows) / used.sum()
    demand = demand_of(objective, penalties, tables, fits.weights.max())
    reduction, n_models = reduce_columns(X, np.flatnonzero(used), demand), objective.n_models
    lead_in = _lead_in(reduction.X, fits, objective, penalties[0]) if starts is None else []
    if starts is None:
        masses = class_masses(fits, max(2, objective.n_outputs))
        starts = cold_start(objective, reduction.X.shape[1], masses)
    else:
        starts = reduction.contract(starts)
        if n_models > 1:
            starts = np.moveaxis(starts, 2, 0).reshape(count * n_models, -1, 1)
    found = solve_paths(
        reduction.X, used, fits, objective, [*lead_in, *penalties], starts, progress
    )
    found = PathSolutions(*(part[:, len(lead_in) :] for part in found))
    if n_models > 1:
        thetas, n_iter, status = (part.reshape(n_models, count, *part.shape[1:]) for part in found)
        worst = np.take_along_axis(status, (status != "converged").argmax(axis=0)[None], 0)[0]
        found = PathSolutions(np.moveaxis(thetas[..., 0], 0, -1), n_iter.max(axis=0), worst)
    if objective.n_outputs > 1:  # A softmax ignores what the classes share, and L2 makes that 0.
        free = found.thetas[..., -1:, :] if penalties[0].l1 else found.thetas
        free -= free.mean(axis=-1, keepdims=True)
    return found._replace(thetas=reduction.expand(found.thetas))


def decision_values(X: Matrix, thetas: Array) -> Array:
    """Score some rows by several models. The axes are the row, the model and the hyperplane."""
    planes = thetas.mT.reshape(-1, thetas.shape[1])
    scores = project(X, planes[:, :-1]) + planes[:, -1]
    return np.asarray(scores.reshape(X.shape[0], len(thetas), -1))
