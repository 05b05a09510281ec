"""Logistic regression and `LinearSVC`: the usual Newton driver, on a loss that sums over chunks.

Tasks keep no state between passes, so a chunk that is lost or moved costs time and nothing else.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.distributed import FitsFromClassLosses, FitsFromLoss, PenalisedLinear
from fastclf._linear.newton.design import Design, find_origin
from fastclf._linear.newton.losses import RowLoss, logistic_loss, squared_hinge_loss
from fastclf._linear.newton.problem import Loss, Size
from fastclf.distributed._cluster.chunks import Chunk, ChunkedRows
from fastclf.distributed._cluster.labels import ClassWeights
from fastclf.distributed._cluster.tasks import MAX_SIDE, compute, tree
from fastclf.svm._linear.solver import signed_weights

# Multiplications, for each stored value, that take no longer than sending out a pass and reading
# its rows. A Hessian within that is never sampled, and comes with the gradient.
_FREE_WORK = 500
_MAX_EAGER_PARAMETERS = 128  # With more, the driver may do without a Hessian.

_Builder = Callable[[Design, Array], RowLoss]


class _ChunkSummary(NamedTuple):
    size: Size
    origin: Array
    least_weight: float


class _PreparedChunk(NamedTuple):
    X: Matrix
    codes: Array
    weights: Array


def _summarise(chunk: Chunk) -> _ChunkSummary:
    design = Design(chunk.X, chunk.weights, np.zeros(chunk.X.shape[1]), True)
    return _ChunkSummary(
        design.size, find_origin(chunk.X, frozen(chunk.weights)), design.weights.min()
    )


def _prepare(chunk: Chunk, first: int, weighting: ClassWeights, origin: Array) -> _PreparedChunk:
    codes, weights = weighting.apply(chunk.y, chunk.weights)
    X = Design(chunk.X, weights, origin, True).X if len(codes) else chunk.X
    return _PreparedChunk(X, codes, weights)


def _call_loss(
    chunk: _PreparedChunk, build: _Builder, intercept: bool, theta: Array, calls: dict[str, tuple]
) -> list[Any]:
    """Call some methods of one chunk's loss, and list all that they return."""
    if not chunk.weights.any():
        return []
    loss = build(Design(chunk.X, chunk.weights, np.zeros(len(theta) - 1), intercept), chunk.codes)
    terms: list[Any] = []
    for name, arguments in calls.items():
        result = getattr(loss, name)(theta, *arguments)
        terms += result if name == "evaluate" else [result]
    return terms


def _add(*parts: list[Any]) -> list[Any]:
    return [sum(terms) for terms in zip(*filter(None, parts), strict=True)]


class _PreparedRows:
    """The rows, made ready for many passes, and what the driver must know of them."""

    def __init__(self, model: PenalisedLinear, rows: ChunkedRows) -> None:
        totals = rows.count(summarise=_summarise)
        weighting = ClassWeights.of(totals.classes, totals.masses, model.class_weight)
        sizes, origins, least_weights = zip(*totals.summaries, strict=True)
        self.rows, self.intercept = rows, bool(model.fit_intercept)
        self.size = Size(*map(sum, zip(*sizes, strict=True)))
        self.classes, self.class_weights = weighting.classes, weighting.class_weights
        self.masses = totals.masses[weighting.factors > 0] * self.class_weights
        self.least_weight = min(least_weights) * self.class_weights.min()
        # Any point among the rows will do.
        self.origin = origins[sizes.index(max(sizes))] * self.intercept
        rows.prepare(totals, _prepare, weighting, self.origin)


class _SummedLoss:
    """A `Loss` of which each call is one pass over the chunks."""

    def __init__(self, problem: _PreparedRows, build: _Builder) -> None:
        self.size, self._problem, self._build = problem.size, problem, build
        self._kept: tuple[Array, Array] | None = None

    def _pass(self, theta: Array, **calls: tuple) -> list[Any]:
        parts = self._problem.rows.map(
            _call_loss, self._build, self._problem.intercept, theta, calls
        )
        return list(compute([tree(_add, parts)])[0])

    def _free_share(self, n_grams: int) -> float:
        return min(1.0, _FREE_WORK * self.size.stored / (max(1, n_grams) * self.size.products))

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        if theta.size > _MAX_EAGER_PARAMETERS or self._free_share(math.comb(theta.shape[1], 2)) < 1:
            value, gradient = self._pass(theta, evaluate=())
        else:
            value, gradient, hessian = self._pass(theta, evaluate=(), hessian=(1.0,))
            self._kept = theta.copy(), hessian
        return value, gradient.copy()

    def hessian(self, theta: Array, share: float) -> Array:
        if self._kept is not None and np.array_equal(self._kept[0], theta):
            return self._kept[1].copy()
        share = max(share, self._free_share(math.comb(theta.shape[1], 2)))
        return np.array(self._pass(theta, hessian=(share,))[0])

    def blocks(self, theta: Array, share: float) -> Array:
        share = max(share, self._free_share(theta.shape[1]))
        return np.array(self._pass(theta, blocks=(share,))[0])

    def product(self, theta: Array, vector: Array) -> Array:
        return np.array(self._pass(theta, product=(vector,))[0])

    def moments(self, theta: Array) -> Array:
        return np.array(self._pass(theta, moments=())[0])


def _check_hessian(model: PenalisedLinear, count: int) -> None:
    _, l1 = model._penalty()
    if l1 and count > MAX_SIDE:
        raise ValueError(
            f"With an L1 penalty, a distributed fit sends whole Hessians, so it takes up to "
            f"{MAX_SIDE:,} parameters, and this model has {count:,}. Use an L2 penalty."
        )


def fit_logistic(model: FitsFromLoss[Loss], rows: ChunkedRows) -> object:
    """Fit a `LogisticRegression`."""
    problem = _PreparedRows(model, rows)
    n_classes = len(problem.classes)
    _check_hessian(model, (rows.n_features + 1) * (n_classes if n_classes > 2 else 1))
    loss = _SummedLoss(problem, functools.partial(logistic_loss, n_classes=n_classes))
    model._fit_loss(loss, problem.origin, problem.classes, problem.masses, problem.least_weight)
    return model


def _hinge(class_weights: Array, k: int, design: Design, codes: Array) -> RowLoss:
    signed = signed_weights(design.weights, design.select(codes), class_weights, k)
    return squared_hinge_loss(design, frozen(signed))


def fit_linear_svc(model: FitsFromClassLosses[Loss], rows: ChunkedRows) -> object:
    """Fit a `LinearSVC`, one class against the rest at a time."""
    _check_hessian(model, rows.n_features + 1)
    problem = _PreparedRows(model, rows)
    chosen = [1] if len(problem.classes) == 2 else range(len(problem.classes))
    builders = (functools.partial(_hinge, problem.class_weights, k) for k in chosen)
    model._fit_losses((_SummedLoss(problem, b) for b in builders), problem.origin, problem.classes)
    return model
