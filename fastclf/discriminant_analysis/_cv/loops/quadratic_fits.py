"""QDA for each split and candidate: whiten each class, and measure the held-out rows."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import clear, padded_matrix
from fastclf._linalg.whitening import MOST_INFLATION, Whitening, new_whitening, precision, whiten
from fastclf.discriminant_analysis._cv.loops.held_out import or_share
from fastclf.discriminant_analysis._cv.loops.shrinkage import shrink_by, shrink_by_rule
from fastclf.discriminant_analysis._cv.loops.split_scatter import (
    AUTO,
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
from fastclf.discriminant_analysis._qda.loops import (
    ZERO,
    Queries,
    add_distances,
    pack_whitener,
    panel_start,
)

#: A variance must exceed `tol` by this factor, or rounding could have the refit refuse it.
MARGIN = 1 + 1e-6


class QuadraticSettings(NamedTuple):
    """The candidates' parameters."""

    shrinkages: Array
    regularisations: Array
    tols: Array
    priors: Array  #: By candidate and class. NaN stands for the class's share of a split.


class _Scratch(NamedTuple):
    whitening: Whitening
    ridge: Array
    units: Array  #: The variance in each column that the split sees as 1.
    lowered: Array
    panels: Array
    queries: Queries


@subroutine
def _new_scratch(table: Table) -> _Scratch:
    d, n = table.X.shape[1], table.most_held
    queries = Queries(table.X, np.empty(n, np.intp), np.empty(n), padded_matrix(ZERO, d))
    panels = simd.scratch(panel_start(table.X, simd.padded(d)), table.X)
    clear(panels)
    return _Scratch(new_whitening(d), np.empty(d), np.empty(d), np.empty(d), panels, queries)


@subroutine
def _whiten_class(scatter: Array, weight: float, tol: float, work: _Scratch) -> bool:
    """Find the whitener, unless it is inaccurate or a variance is not clearly above `tol`."""
    whitening, ridge, units, lowered = work[:4]
    if whiten(whitening, weight, scatter, ridge):
        return False
    if not precision(whitening, whitening.variances) < MOST_INFLATION:
        return False
    pack_whitener(whitening.whitener, len(ridge), work.panels)
    is_clear = True
    for j in range(len(ridge)):
        lowered[j] = ridge[j] - MARGIN * tol * units[j]
        is_clear &= lowered[j] > 0
    if is_clear or MARGIN * tol * precision(whitening, units) < 1:
        return True
    return not whiten(new_whitening(len(ridge)), weight, scatter, lowered)  # The exact test.


@inline
def _write_scores(
    table: Table, s: int, c: int, k: int, prior: float, split: Split, work: _Scratch
) -> None:
    first, p, d = table.starts[s], table.starts[s + 1] - table.starts[s], len(split.scale)
    constant = math.log(prior)
    for j in range(d):
        constant += math.log(work.whitening.whitener[j, j] / split.scale[j])
    for i in range(p):
        work.queries.rows[i], work.queries.totals[i] = table.test[first + i], 0.0
    add_distances(work.queries, p, split.means[k], work.panels, ZERO, d)
    for i in range(p):
        table.scores[c, first + i, k] = constant - work.queries.totals[i] / 2


@inline
def _find_ridge(
    table: Table, split: Split, k: int, scatter: Array, shrinkage: float, r: float, work: _Scratch
) -> float:
    """Write a class's ridge, and return the weight of its scatter."""
    if shrinkage == AUTO:
        weight = shrink_by_rule(table, split, k, scatter, work.ridge)
    else:
        weight = shrink_by(table, shrinkage, scatter, split.counts[k], split.scale, work.ridge)
    for j in range(len(split.scale)):
        work.units[j] = 1 / split.scale[j] ** 2
        work.ridge[j] = (1 - r) * work.ridge[j] + r * work.units[j]
    return (1 - r) * weight


@parallel
def fit_quadratic(task: int, table: Table, totals: Totals, settings: QuadraticSettings) -> None:
    """Score a range of splits."""
    split, work, out = new_split(table), _new_scratch(table), new_scatter(table.X.shape[1])
    C, in_hand = len(table.done), np.empty(len(table.done), np.bool_)
    for s in range(task * table.per_task, min(len(table.labelling), (task + 1) * table.per_task)):
        if not is_open(table, s):
            continue
        n = start_split(table, s, totals, split)
        for c in range(C):
            in_hand[c] = not table.done[c, s]
            if settings.shrinkages[c] == AUTO:
                list_training_rows(table, s, split)
        for k in range(len(split.counts)):
            find_scatter(table, s, totals, split, k, out)
            for c in range(C):
                if in_hand[c]:
                    shrinkage, r = settings.shrinkages[c], settings.regularisations[c]
                    weight = _find_ridge(table, split, k, out[0], shrinkage, r, work)
                    in_hand[c] = _whiten_class(out[0], weight, settings.tols[c], work)
                if in_hand[c]:
                    prior = or_share(settings.priors[c, k], split.counts[k] / n)
                    _write_scores(table, s, c, k, prior, split, work)
        for c in range(C):
            table.done[c, s] |= in_hand[c]
