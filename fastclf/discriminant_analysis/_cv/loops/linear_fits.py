"""LDA for each split and candidate, by whitening the shared covariance."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import add_upper, padded_matrix
from fastclf._linalg.small import add, dot
from fastclf._linalg.whitening import MOST_INFLATION, Whitening, new_whitening, precision, whiten
from fastclf.discriminant_analysis._cv.loops.linear_scores import (
    LinearSettings,
    Planes,
    centre,
    new_planes,
    place_origin,
    write_scores,
)
from fastclf.discriminant_analysis._cv.loops.reduced_rank import reduce_rank
from fastclf.discriminant_analysis._cv.loops.shrinkage import shrink_by, shrink_by_rule
from fastclf.discriminant_analysis._cv.loops.split_scatter import (
    AUTO,
    EPS,
    Split,
    Table,
    Totals,
    find_scatter,
    is_open,
    list_training_rows,
    new_scatter,
    new_split,
    start_split,
)

_FLAT = 1e-10  # In deviations: a point this near to a relation between columns obeys it.


class _Scratch(NamedTuple):
    within: tuple[Array, Array]  #: The scatter, and its slab.
    own: tuple[Array, Array]  #: The same for one class.
    ruled: Array  #: The covariance under Ledoit and Wolf's rule.
    ridge: Array
    whitening: Whitening
    centroids: Array
    planes: Planes


@subroutine
def _new_scratch(K: int, d: int, by_class: bool) -> _Scratch:
    side = d if by_class else 0
    matrices = new_scatter(d), new_scatter(side), padded_matrix(side, side)
    return _Scratch(*matrices, np.empty(d), new_whitening(d), np.empty((K, d)), new_planes(K, d))


@subroutine
def _pool_classes(
    table: Table, s: int, totals: Totals, split: Split, n: int, work: _Scratch
) -> None:
    """Add up the classes' scatters, both as they are and each shrunk by the rule."""
    own, d = work.own[0], len(split.scale)
    list_training_rows(table, s, split)
    for k in range(len(split.counts)):
        find_scatter(table, s, totals, split, k, work.own)
        weight, share = shrink_by_rule(table, split, k, own, work.ridge), split.counts[k] / n
        add_upper(work.within[0], 1.0 if k else 0.0, 1.0, own, d)
        add_upper(work.ruled, 1.0 if k else 0.0, weight * share, own, d)
        for j in range(d):
            work.ruled[j, j] += share * work.ridge[j]


@inline
def _is_above_rounding(split: Split, variances: Array) -> bool:
    """Say whether every column either varies by more than rounding, or is the same in all rows."""
    clear = True
    for k in range(len(split.counts)):
        for j in range(len(variances)):
            mean = split.means[k, j]
            constant = (variances[j] == 0) & (mean == split.means[0, j])
            clear &= constant | (variances[j] > (4 * EPS * mean) ** 2)
    return clear


@inline
def _obeys_relations(table: Table, s: int, work: _Scratch) -> bool:
    """Say whether the class means and the held-out rows are collinear wherever the scatter is.

    A fit floors the variance of such a direction, which then adds nothing to any score.
    """
    whitening, (origin, _, _, row), obeys = work.whitening, work.planes, True
    for j in range(row.shape[1]):
        if whitening.dependent[j] and whitening.variances[j] != 0:
            for k in range(len(work.centroids)):
                obeys &= abs(work.centroids[k, j]) < _FLAT
            for at in range(table.starts[s], table.starts[s + 1]):
                centre(table.X, table.test[at], origin, 0, row)
                obeys &= abs(dot(whitening.whitener, j, row, 0, j + 1)) < _FLAT
    return obeys


@inline
def _fit(
    table: Table, s: int, c: int, split: Split, n: int, settings: LinearSettings, work: _Scratch
) -> bool:
    """Find one candidate's planes, unless its fit would floor a variance that matters."""
    whitening, centroids, planes = work.whitening, work.centroids, work.planes
    (K, d), whitener, shrinkage = centroids.shape, whitening.whitener, settings.shrinkages[c]
    weight = shrink_by(table, max(shrinkage, 0.0), work.within[0], n, split.scale, work.ridge)
    matrix, weight = (work.ruled, 1.0) if shrinkage == AUTO else (work.within[0], weight)
    whiten(whitening, weight, matrix, work.ridge)
    limit = min(0.5 / settings.floors[c], MOST_INFLATION)
    if not precision(whitening, whitening.variances) < limit:
        return False
    place_origin(split, n, settings.origins[c], planes)
    for j in range(d):
        for k in range(K):
            centroids[k, j] = dot(whitener, j, planes.offsets, k, j + 1)
    if not (_is_above_rounding(split, whitening.variances) and _obeys_relations(table, s, work)):
        return False
    rank, share = settings.ranks[c], settings.shares[c]
    if (rank or share) and not reduce_rank(centroids, split.counts, n, rank, share):
        return False
    for j in range(d):
        for k in range(K):
            add(planes.coef, k * d, centroids[k, j], whitener, j * whitener.shape[1], j + 1)
    return True


@parallel
def fit_linear(task: int, table: Table, totals: Totals, settings: LinearSettings) -> None:
    """Score a range of splits. If a candidate's shrinkage is "auto", the totals are by class."""
    split, by_class = new_split(table), False
    for shrinkage in settings.shrinkages:
        by_class |= shrinkage == AUTO
    K, d = split.means.shape
    work = _new_scratch(K, d, by_class)
    for s in range(task * table.per_task, min(len(table.labelling), (task + 1) * table.per_task)):
        if not is_open(table, s):
            continue
        n = start_split(table, s, totals, split)
        if by_class:
            _pool_classes(table, s, totals, split, n, work)
        else:
            find_scatter(table, s, totals, split, K, work.within)
        for c in range(len(table.done)):
            if n > K and not table.done[c, s] and _fit(table, s, c, split, n, settings, work):
                write_scores(table, s, c, split, n, settings.priors[c], work.planes)
