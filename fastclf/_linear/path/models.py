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
from fastclf._linear.path.screening import NEWCOMERS
from fastclf._linear.reduction import Demand, reduce_columns

_PASSES = 30  # That a typical fit takes at one penalty.
_LEAD_IN, _MOST_DECADES = 150, 8  # The passes of `_lead_in`, and its penalties.
_LEAST_FITS, _LISTED_ROWS = 16, 1 << 18  # Classes are fitted together until both are reached.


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


def _with_weight(sets: TrainingSets) -> TrainingSets:
    if (kept := sets.weights > 0).all():
        return sets
    starts = np.append(0, kept.cumsum())[sets.starts]
    return TrainingSets(starts, *(part[kept] for part in sets[1:]))


def _against_rest(sets: TrainingSets, factors: Array | None, models: Array) -> TrainingSets:
    """List the fits of some classes against the rest. Those of one class are together."""
    weights = [
        _weigh(sets, factors if factors is None else against_rest(factors, k)) for k in models
    ]
    starts = np.append(0, sets.starts[1:] + np.arange(len(models))[:, None] * len(sets.rows))
    codes = (sets.targets == models[:, None]).ravel()
    return TrainingSets(starts, np.tile(sets.rows, len(models)), codes, np.concatenate(weights))


def _solve_by_class(
    solve: Callable[[TrainingSets, Array], PathSolutions],
    sets: TrainingSets,
    factors: Array | None,
    starts: Array,
) -> PathSolutions:
    """Solve each class against the rest, a few at a time: each fit lists its own rows."""
    count, side, n_models = starts.shape
    size, found = max(-(-_LEAST_FITS // count), _LISTED_ROWS // len(sets.rows)), []
    for models in np.array_split(np.arange(n_models), -(-n_models // size)):
        own = np.moveaxis(starts[..., models], 2, 0).reshape(-1, side, 1)
        found.append(solve(_against_rest(sets, factors, models), own))
    parts = map(np.concatenate, zip(*found, strict=True))
    thetas, n_iter, status = (part.reshape(n_models, count, *part.shape[1:]) for part in parts)
    worst = np.take_along_axis(status, (status != "converged").argmax(axis=0)[None], 0)[0]
    return PathSolutions(np.moveaxis(thetas[..., 0], 0, -1), n_iter.max(axis=0), worst)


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
    tables, sets, used = len(sets.rows), _with_weight(sets), np.zeros(X.shape[0])
    fits, used[sets.rows] = sets._replace(weights=_weigh(sets, factors)), 1
    heaviest = max(fits.weights.max(), sets.weights.max() * (objective.n_models > 1))
    demand = demand_of(objective, penalties, tables / used.sum(), heaviest)
    reduction = reduce_columns(X, np.flatnonzero(used), demand)
    lead_in = _lead_in(reduction.X, fits, objective, penalties[0]) if starts is None else []
    if starts is None:
        masses = class_masses(fits, objective.n_classes)
        starts = cold_start(objective, reduction.X.shape[1], masses).repeat(objective.n_models, -1)
        screened = penalties[0].l1 and reduction.X.shape[1] > NEWCOMERS
        if screened and objective.hinge and objective.intercept.free:
            # Features are chosen by their slopes, which any other intercept would swamp.
            shares = masses / masses.sum(axis=1, keepdims=True)
            starts[:, -1] = 2 * shares[:, -objective.n_models :] - 1
    else:
        starts = reduction.contract(starts)

    def solve(fits: TrainingSets, starts: Array) -> PathSolutions:
        path = [*lead_in, *penalties]
        found = solve_paths(reduction.X, used, fits, objective, path, starts, progress)
        return PathSolutions(*(part[:, len(lead_in) :] for part in found))

    by_class = objective.n_models > 1
    found = _solve_by_class(solve, sets, factors, starts) if by_class else solve(fits, starts)
    if objective.n_outputs > 1:  # A softmax ignores what the classes share, and L2 makes that 0.
        free = found.thetas[..., -1:, :] if penalties[0].l1 else found.thetas
        free -= free.mean(axis=-1, keepdims=True)
    return found._replace(thetas=reduction.expand(found.thetas))


def decision_values(X: Matrix, thetas: Array) -> Array:
    """Score some rows by several models. The axes are the row, the model and the hyperplane."""
    planes = thetas.mT.reshape(-1, thetas.shape[1])
    scores = project(X, planes[:, :-1]) + planes[:, -1]
    return np.asarray(scores.reshape(X.shape[0], len(thetas), -1))
