"""The pointwise losses, each a `term` of a sum over rows: from decision values to slopes.

``apply(term, first, count, z)`` overwrites the decision values `z` of `count` rows with the
derivatives of their losses, and returns the sum of those losses. The term's arrays are read from
position `first`. It also records there what the Hessian will need.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._core.simd import vmath
from fastclf._linear.rows import put, whole_vectors


class LogLoss(NamedTuple):
    """The loss ``log(1 + exp(-y z))``."""

    signed: Array  #: The row's weight, times its label y of -1 or 1.
    curvature: Array


class RoundedHinge(NamedTuple):
    """The loss whose slope is ``-y * clip(shift + steepness * (1 - y z), 0, cap)``."""

    signed: Array
    curvature: Array
    shift: Array
    steepness: float
    cap: float


class MultinomialLoss(NamedTuple):
    """The multinomial loss."""

    codes: Array
    weights: Array
    shares: Array  #: Each row's class probabilities.


class Curvature(NamedTuple):
    """The second-order term of a loss with one output. Its gradient is a Hessian product."""

    curvature: Array


class SoftmaxCurvature(NamedTuple):
    """The second-order term of the multinomial loss."""

    weights: Array
    shares: Array


class AnyLoss(NamedTuple):
    """One of the three losses, told apart at run time, so that a solver is compiled only once."""

    smooth: bool  #: False for a rounded hinge.
    one: RoundedHinge  #: Or the arrays of a `LogLoss`.
    many: MultinomialLoss  #: Empty if there is one output.

    @classmethod
    def of(cls, term: LogLoss | RoundedHinge | MultinomialLoss) -> "AnyLoss":
        """Wrap a loss. Its record of the curvature is shared."""
        nothing = frozen(())
        one = RoundedHinge(nothing, np.empty(0), nothing, 0.0, 0.0)
        if isinstance(term, MultinomialLoss):
            return cls(True, one, term)
        many = MultinomialLoss(frozen((), np.int64), nothing, np.empty((0, 1)))
        return cls(isinstance(term, LogLoss), one._replace(**term._asdict()), many)


ONE_OUTPUT, MANY_OUTPUTS = (LogLoss, RoundedHinge, Curvature), (MultinomialLoss, SoftmaxCurvature)


@inline
def _log1p(x: Any) -> Any:
    rounded = x + 1.0
    return vmath.log(rounded) + (x - (rounded - 1.0)) / rounded


@inline
def logistic(margin: Any) -> Any:
    """Return the probability of the wrong label, that of the rarer label, and their odds."""
    odds = vmath.exp(-abs(margin))
    common = 1.0 / (odds + 1.0)
    return simd.where(margin > 0.0, odds * common, common), odds * common, odds


@inline
def _logit(term: LogLoss, first: int, count: int, z: Array) -> float:
    losses = simd.full(z, 0.0)
    for i in range(0, count, simd.width(z)):
        signed, score = simd.load(term.signed, first + i, count - i), simd.load(z, i, count - i)
        margin = simd.where(signed > 0.0, score, -score)
        wrong, rarer, odds = logistic(margin)
        losses = simd.fma(abs(signed), _log1p(odds) + simd.maximum(-margin, 0.0), losses)
        simd.store(z, i, -signed * wrong)
        put(term.curvature, first + i, abs(signed) * rarer * (1.0 - rarer), count - i)
    return simd.total(losses)


@inline
def _hinge(term: RoundedHinge, first: int, count: int, z: Array) -> float:
    losses = simd.full(z, 0.0)
    for i in range(0, count, simd.width(z)):
        signed, score = simd.load(term.signed, first + i, count - i), simd.load(z, i, count - i)
        shortfall = 1.0 - simd.where(signed > 0.0, score, -score)
        pull = simd.fma(shortfall, term.steepness, simd.load(term.shift, first + i, count - i))
        slope = simd.minimum(simd.maximum(pull, 0.0), term.cap)
        losses = simd.fma(abs(signed) * slope, pull - slope * 0.5, losses)
        simd.store(z, i, -signed * slope)
        curvature = simd.where(slope == pull, abs(signed) * term.steepness, 0.0)
        put(term.curvature, first + i, curvature, count - i)
    return simd.total(losses) / term.steepness


@inline
def _softmax_row(term: MultinomialLoss, row: int, z: Array, at: int) -> Any:
    """Return x and y such that the row's loss is ``log1p(x) + y``. Neither cancels."""
    n_classes, width, lanes = term.shares.shape[1], simd.width(z), simd.lane_numbers(z)
    code, weight = term.codes[row], term.weights[row]
    own = simd.item(z, at + code)
    tops = simd.full(z, own)
    for k in range(0, n_classes, width):
        tops = simd.maximum(tops, simd.where(lanes < n_classes - k, simd.load(z, at + k), own))
    top, others = simd.largest(tops), simd.full(z, 0.0)
    for k in range(0, n_classes, width):
        odds = simd.where(lanes < n_classes - k, vmath.exp(simd.load(z, at + k) - top), 0.0)
        others = others + simd.where(lanes == code - k, 0.0, odds)
        simd.store(z, at + k, odds)
    rest, own_odds = simd.total(others), simd.item(z, at + code)
    scale = 1.0 / (rest + own_odds)
    for k in range(0, n_classes, width):
        shares = simd.load(z, at + k) * scale
        put(term.shares, row * n_classes + k, shares, n_classes - k)
        simd.store(z, at + k, simd.where(lanes == code - k, -rest * scale, shares) * weight)
    return rest + (own_odds - 1.0), top - own


@subroutine
def _softmax(term: MultinomialLoss, first: int, count: int, z: Array) -> float:
    stride, excess, total = whole_vectors(term.shares.shape[1], z), simd.scratch(count, z), 0.0
    for i in range(count):
        excess[i], gap = _softmax_row(term, first + i, z, i * stride)
        total += term.weights[first + i] * gap
    for i in range(0, count, simd.width(z)):
        weights = simd.load(term.weights, first + i, count - i)
        total += simd.total(weights * _log1p(simd.load(excess, i, count - i)))
    return total


@inline
def _curvature(term: Curvature, first: int, count: int, z: Array) -> float:
    for i in range(0, count, simd.width(z)):
        curvature = simd.load(term.curvature, first + i, count - i)
        simd.store(z, i, curvature * simd.load(z, i, count - i))
    return 0.0


@inline
def _softmax_curvature(term: SoftmaxCurvature, first: int, count: int, z: Array) -> float:
    n_classes = term.shares.shape[1]
    for i in range(count):
        at, start, means = i * whole_vectors(n_classes, z), (first + i) * n_classes, 0.0
        for k in range(0, n_classes, simd.width(z)):
            shares = simd.load(term.shares, start + k, n_classes - k)
            means += simd.total(shares * simd.load(z, at + k))
        for k in range(0, n_classes, simd.width(z)):
            weighted = simd.load(term.shares, start + k, n_classes - k) * term.weights[first + i]
            simd.store(z, at + k, weighted * (simd.load(z, at + k) - means))
    return 0.0


@inline
def _either(term: AnyLoss, first: int, count: int, z: Array) -> float:
    if term.smooth:
        return _logit(LogLoss(term.one.signed, term.one.curvature), first, count, z)
    return _hinge(term.one, first, count, z)


@inline
def hessian_factors(term: AnyLoss, row: int, k: int) -> tuple[float, float]:
    """Return entry k of a and of p, where the row's Hessian is ``diag(a) - a p'``."""
    if len(term.many.shares):
        share = simd.item(term.many.shares, row * term.many.shares.shape[1] + k)
        return simd.item(term.many.weights, row) * share, share
    return simd.item(term.one.curvature, row), 0.0


apply = by_class(
    {
        AnyLoss: _either,
        LogLoss: _logit,
        RoundedHinge: _hinge,
        MultinomialLoss: _softmax,
        Curvature: _curvature,
        SoftmaxCurvature: _softmax_curvature,
    }
)
