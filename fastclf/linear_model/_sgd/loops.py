"""The compiled perceptron rule, for several one-against-rest models at once."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import by_class, inline
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.prefetch import touch
from fastclf._linear.rows import PREFETCHED, DenseMatrix, RowMatrix, add, dot, prefetch
from fastclf._linear.shuffle import shuffle

_AHEAD = 8  # Shuffled rows lie anywhere in memory, so they are fetched this many visits early.
_EPS = float(np.finfo(np.float64).eps)

#: One model's settings and running figures.
MODEL = np.dtype(
    [
        ("code", np.int64),  # The class that is positive.
        ("positive", np.float64),  # The step for a positive row of weight 1.
        ("negative", np.float64),
        ("seed", np.int64),  # Positive if the model has an order of its own.
        ("running", np.int64),
        ("visits", np.int64),  # Over all calls of `partial_fit`.
        ("mistakes", np.int64),  # In this pass.
        ("loss", np.float64),  # In this pass.
        ("best", np.float64),
        ("stalls", np.int64),
        ("passes", np.int64),
        ("scale", np.float64),  # Of the coefficients: the L2 penalty shrinks this one number.
        ("owed", np.float64),  # What the L1 penalty could have taken from each coefficient so far.
        ("intercept", np.float64),
        ("gap", np.float64, 10),  # Keeps the threads off each other's cache lines.
    ]
)


class PerceptronRule(NamedTuple):
    """The settings that all models share."""

    intercept: float  #: Its share of a step.
    average: bool
    seed: int  #: Negative to keep the order.
    tol: float  #: NaN for no stall rule.
    patience: int
    grace: int  #: Visits before the stall rule applies.
    l2: float  #: For each visit, as is `l1`.
    l1: float


class PerceptronWeights(NamedTuple):
    """One row of coefficients for each model. In `delayed`, the intercept follows them."""

    current: Array
    delayed: Array  #: The sum of each update times the visits before it. Empty unless averaged.
    paid: Array  #: What the L1 penalty has added to each coefficient. Empty without one.
    n_features: int


@inline
def _truncate(w: Array, paid: Array, at: Any, state: Any) -> None:
    """Apply the L1 penalty that a coefficient owes, up to its size (Tsuruoka et al., 2009)."""
    before, own = simd.item(w, at) * state.scale, simd.item(paid, at)
    # The signs are as good as random, so neither may take a branch.
    lowered, raised = max(0.0, before - state.owed - own), min(0.0, before + state.owed - own)
    after = lowered * (before > 0) + raised * (before < 0)
    w[np.uint64(at)], paid[np.uint64(at)] = after / state.scale, own + (after - before)


@inline
def _truncate_dense(X: DenseMatrix, row: int, w: Array, paid: Array, state: Any) -> None:
    for j in range(X.values.shape[1]):
        _truncate(w, paid, j, state)


@inline
def _truncate_sparse(X: Csr, row: int, w: Array, paid: Array, state: Any) -> None:
    for at in range(X.indptr[row], X.indptr[row + 1]):
        _truncate(w, paid, np.int64(simd.item(X.indices, at)), state)


_truncate_row = by_class({DenseMatrix: _truncate_dense, Csr: _truncate_sparse})


@inline
def _magnitude_dense(X: DenseMatrix, row: int, w: Array) -> float:
    d, sums = X.values.shape[1], simd.full(w, 0.0)
    for j in range(0, d, simd.width(w)):
        sums += abs(simd.load(X.values, row * d + j, d - j) * simd.load(w, j, d - j))
    return simd.total(sums)


@inline
def _magnitude_sparse(X: Csr, row: int, w: Array) -> float:
    total = 0.0
    for at in range(X.indptr[row], X.indptr[row + 1]):
        total += abs(simd.item(X.data, at) * simd.item(w, simd.item(X.indices, at)))
    return total


#: The sum of the sizes of a dot product's terms, on which its rounding error depends.
_magnitude = by_class({DenseMatrix: _magnitude_dense, Csr: _magnitude_sparse})


@inline
def _fetch_dense_part(X: DenseMatrix, row: int, part: int, n_parts: int) -> None:
    d = X.values.shape[1]
    if d > PREFETCHED:
        size = (d - PREFETCHED) // (8 * n_parts) * 8 + 8
        for j in range(PREFETCHED + part * size, min(d, PREFETCHED + (part + 1) * size), 8):
            touch(X.values, row * d + j)


@inline
def _fetch_sparse_part(X: Csr, row: int, part: int, n_parts: int) -> None:
    pass


#: Start to fetch a share of what `prefetch` left of a long row. All at once, it would stall.
_fetch_part = by_class({DenseMatrix: _fetch_dense_part, Csr: _fetch_sparse_part})


@inline
def _visit(
    X: RowMatrix,
    row: int,
    code: int,
    weight: float,
    rule: PerceptronRule,
    weights: PerceptronWeights,
    k: int,
    state: Any,
) -> None:
    w, d, start = weights.current[k], weights.n_features, np.int64(0)
    score = dot(X, row, w, start) * state.scale + state.intercept
    margin = score if code == state.code else -score
    # A pass without a mistake ends the fit, so none of its margins may owe its sign to rounding.
    least = 0.0
    if state.mistakes == 0:
        least = (d + 2) * _EPS * (_magnitude(X, row, w) * state.scale + abs(state.intercept))
    if rule.l2:
        state.scale *= max(1 - rule.l2, 1e-100)
    if not margin > least:
        step = weight * (state.positive if code == state.code else -state.negative)
        state.mistakes += 1
        state.loss -= margin
        add(X, row, step / state.scale, w, start)
        state.intercept += step * rule.intercept
        if rule.average:
            add(X, row, step * state.visits, weights.delayed[k], start)
            weights.delayed[k, d] += step * state.visits * rule.intercept
    if rule.l1:
        state.owed += rule.l1
        _truncate_row(X, row, w, weights.paid[k], state)
    if state.scale < 1e-9:
        for j in range(d):
            w[j] *= state.scale
        state.scale = 1.0
    state.visits += 1


@inline
def _end_pass(rule: PerceptronRule, state: Any, n: int, visits: int) -> None:
    """Stop a model that made no mistake, or whose mean loss no longer falls."""
    if visits >= rule.grace:
        loss = state.loss / n
        state.stalls = state.stalls + 1 if loss > state.best - rule.tol else 0
        state.best = min(state.best, loss)
    state.running = state.mistakes > 0 and state.stalls < rule.patience
    state.mistakes, state.loss, state.passes = 0, 0.0, state.passes + 1


@inline
def _xorshift_shuffle(order: Array, seed: int) -> None:
    """Permute in place, as scikit-learn's perceptron does before each pass."""
    bits, n = seed, len(order)
    for i in range(n - 1):
        bits ^= (bits << 13) & 0xFFFFFFFF
        bits ^= bits >> 17
        bits ^= (bits << 5) & 0xFFFFFFFF
        j = i + np.int64(np.uint32(bits & 0x7FFFFFFF) % np.uint32(n - i))
        order[i], order[j] = order[j], order[i]


@parallel
def train(
    group: int,
    X: RowMatrix,
    codes: Array,
    row_weights: Array,
    rule: PerceptronRule,
    weights: PerceptronWeights,
    models: Array,
    orders: Array,
    first: int,
    stop: int,
    mistakes: Array,
) -> None:
    """Make visits `first` to `stop`, counted across passes, for one group of the models.

    Every group shuffles its own copy of the order: alike, unless it is one model with a seed.
    `mistakes` gets a count for each pass.
    """
    order, n = orders[group], orders.shape[1]
    low, high = group * len(models) // len(orders), (group + 1) * len(models) // len(orders)
    for epoch in range(first // n, (stop - 1) // n + 1):
        if epoch * n >= first and models[low].seed:
            _xorshift_shuffle(order, models[low].seed)
        elif epoch * n >= first and rule.seed >= 0:
            shuffle(order, n, rule.seed + epoch)
        for i in range(max(first - epoch * n, 0), min(stop - epoch * n, n)):
            row, soon = order[i], order[min(i + _AHEAD, n - 1)]
            prefetch(X, soon)
            touch(codes, soon)
            touch(row_weights, soon)
            for k in range(low, high):
                _fetch_part(X, order[min(i + 2, n - 1)], k - low, high - low)
                if models[k].running:
                    _visit(X, row, codes[row], row_weights[row], rule, weights, k, models[k])
        running = False
        for k in range(low, high):
            if models[k].running and (epoch + 1) * n <= stop:
                mistakes[group, epoch - first // n] += models[k].mistakes
                _end_pass(rule, models[k], n, (epoch + 1) * n)
            running = running or models[k].running != 0
        if not running:
            break
