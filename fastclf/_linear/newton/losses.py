"""The losses of rows that are in memory."""

import abc
import functools
from typing import Any, Self

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._linear.newton import pointwise
from fastclf._linear.newton.block_loops import list_by_class
from fastclf._linear.newton.design import Design

_ONLY_PAIR = frozen([[0, 0]], np.int64)
_TRANSPOSED = 1 << 14  # Probabilities in one task, which stay in the cache.
# Probabilities are copied so many at a time, or those of so many classes if that is more.
_AT_ONCE, _FEW_CLASSES = 1 << 18, 8
_MAX_DIAGONALS = 24  # Each costs a pass, so more outputs share one, but for a factor.


class RowLoss(abc.ABC):
    """A `problem.Loss` over a design. It keeps each row's curvature at the last point."""

    def __init__(self, design: Design, term: Any) -> None:
        self.design, self.size, self._term = design, design.size, term
        self._point: Array | None = None
        self._second_order: tuple[Array, Any] | None = None

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """Return the loss and its gradient. The caller must not change `theta` afterwards."""
        self._point, self._second_order = theta, None
        return self.design.sweep(self.design.rows, self._term, theta)

    def restrict(self, features: Array) -> Self:
        """Return the loss of some features alone. It takes over the record of the curvature."""
        self._point = None
        return type(self)(self.design.restrict(features), self._term)

    def term_at(self, theta: Array) -> Any:
        """Return the pointwise loss, with its record of the curvature at a point."""
        self._move_to(theta)
        return self._term

    def _move_to(self, theta: Array) -> None:
        if self._point is None or not (theta is self._point or np.array_equal(theta, self._point)):
            self.evaluate(theta)

    def product(self, theta: Array, vector: Array) -> Array:
        """Multiply the Hessian by a vector."""
        self._move_to(theta)
        self._second_order = self._second_order or self._curved_rows()
        return self.design.sweep(*self._second_order, vector)[1]

    @abc.abstractmethod
    def moments(self, theta: Array) -> Array:
        """Return the last row and the diagonal of each output's own Hessian."""

    @abc.abstractmethod
    def hessian(self, theta: Array, share: float) -> Array:
        """Return the Hessian, estimated from a share of the rows."""

    @abc.abstractmethod
    def blocks(self, theta: Array, share: float) -> Array:
        """Return each output's own Hessian, likewise."""

    @abc.abstractmethod
    def _curved_rows(self) -> tuple[Array, Any]:
        """Return the rows that add to the Hessian, and their second-order term."""


class BinaryLoss(RowLoss):
    """A loss with one output."""

    def _curved_rows(self) -> tuple[Array, Any]:
        curved = np.flatnonzero(self._term.curvature > 0)
        rows = frozen(self.design.rows[curved], np.int64)
        return rows, pointwise.Curvature(self._term.curvature[curved])

    def moments(self, theta: Array) -> Array:
        """Return the Hessian's last row and its diagonal."""
        self._move_to(theta)
        return self.design.powers(self._term.curvature[None])

    def blocks(self, theta: Array, share: float) -> Array:
        """Return the Hessian, in a stack of one."""
        self._move_to(theta)
        return self.design.grams(self._term.curvature[None], None, _ONLY_PAIR, share)

    def hessian(self, theta: Array, share: float) -> Array:
        """Return the Hessian, estimated from a share of the rows."""
        return self.blocks(theta, share)[0]


class SoftmaxLoss(RowLoss):
    """The multinomial loss."""

    def _curved_rows(self) -> tuple[Array, Any]:
        return self.design.rows, pointwise.SoftmaxCurvature(self._term.weights, self._term.shares)

    def _row_terms(self, theta: Array, classes: slice = slice(None)) -> tuple[Array, Array]:
        """Return each row's probabilities, with and without its weight."""
        self._move_to(theta)
        n, count = (shares := np.ascontiguousarray(self._term.shares[:, classes])).shape
        out, size = np.empty((2, count, n)), 64 + _TRANSPOSED // count
        list_by_class(-(-n // size), size, shares, self.design.weights, out, cost=2 * out.size)
        return out[0], out[1]

    def moments(self, theta: Array) -> Array:
        """Return the last row and the diagonal of each class's own Hessian."""
        self._move_to(theta)
        shares, weights = self._term.shares, self.design.weights
        if shares.shape[1] <= _MAX_DIAGONALS:
            own = 1 - shares
            own *= shares
            return self.design.powers(own.T * weights)
        by_class, by_row = np.zeros(shares.shape[1]), np.empty(len(shares))
        for first in range(0, len(shares), step := 1 + _AT_ONCE // 8 // shares.shape[1]):
            rows = slice(first, first + step)
            own = (1 - shares[rows]) * shares[rows]
            by_class += np.einsum("i,ik->k", weights[rows], own)
            by_row[rows] = np.einsum("ik->i", own) * weights[rows]
        return self.design.powers(by_row[None]) * (by_class / (by_class.sum() or 1.0))

    def blocks(self, theta: Array, share: float) -> Array:
        """Return the Hessian of each class's own parameters."""
        (side, n_classes), step = theta.shape, max(_FEW_CLASSES, _AT_ONCE // (self.size.rows + 1))
        if n_classes <= 2 * step:
            return self._blocks_of(theta, share, slice(None))
        blocks = np.empty((n_classes, side, side))
        for classes in (slice(first, first + step) for first in range(0, n_classes, step)):
            blocks[classes] = self._blocks_of(theta, share, classes)
        return blocks

    def _blocks_of(self, theta: Array, share: float, classes: slice) -> Array:
        weighted, shares = self._row_terms(theta, classes)
        pairs = np.arange(len(shares)).repeat(2).reshape(-1, 2)
        return self.design.grams(weighted, np.subtract(1, shares, out=shares), pairs, share)

    @functools.cached_property
    def _pairs(self) -> Array:
        return np.argwhere(np.tri(self._term.shares.shape[1], k=-1))

    def hessian(self, theta: Array, share: float) -> Array:
        """Return the Hessian, estimated from a share of the rows.

        It is a sum over pairs of classes, each of which resists a change in their difference.
        Sampling each pair's rows apart keeps it positive semidefinite, and serves rare classes.
        """
        grams = self.design.grams(*self._row_terms(theta), self._pairs, share)
        (side, n_classes), (first, second) = theta.shape, self._pairs.T
        blocks, own = np.zeros((n_classes, n_classes, side, side)), np.arange(n_classes)
        blocks[first, second] = blocks[second, first] = -grams
        blocks[own, own] = -blocks.sum(axis=1)
        return blocks.transpose(2, 0, 3, 1).reshape(theta.size, theta.size)


def signed_weights(design: Design, positive: Array) -> Array:
    """Return the weights, negated for the rows that are not `positive`."""
    return frozen(design.weights * (2.0 * design.select(positive) - 1))


def logistic_term(codes: Array, weights: Array, n_classes: int) -> Any:
    """Return the weighted negative log-likelihood. Two classes have a single output."""
    if n_classes == 2:
        return pointwise.LogLoss(frozen(weights * (2.0 * codes - 1)), np.empty(len(codes)))
    shares = np.empty((len(codes), n_classes))
    return pointwise.MultinomialLoss(frozen(codes, np.int64), frozen(weights), shares)


def squared_hinge_term(codes: Array, weights: Array) -> pointwise.RoundedHinge:
    """Return the weighted ``max(0, 1 - y z)**2``, where y is 1 for code 1 and -1 for code 0."""
    signed, n = frozen(weights * (2.0 * codes - 1)), len(codes)
    return pointwise.RoundedHinge(signed, np.empty(n), frozen(np.zeros(n)), 2.0, np.inf)


def row_loss(design: Design, term: Any) -> RowLoss:
    """Return the sum of a pointwise loss, which has an entry for each of the design's rows."""
    return (SoftmaxLoss if isinstance(term, pointwise.MultinomialLoss) else BinaryLoss)(
        design, term
    )


def logistic_loss(design: Design, codes: Array, n_classes: int) -> RowLoss:
    """Return the sum of `logistic_term`."""
    return row_loss(design, logistic_term(design.select(codes), design.weights, n_classes))


def rounded_hinge_loss(
    design: Design, signed: Array, shift: Array, steepness: float, cap: float
) -> BinaryLoss:
    """Return the loss whose slope is ``-y * clip(shift + steepness * (1 - y z), 0, cap)``."""
    term = pointwise.RoundedHinge(
        signed, np.empty(len(signed)), frozen(shift), float(steepness), cap
    )
    return BinaryLoss(design, term)


def squared_hinge_loss(design: Design, signed: Array) -> BinaryLoss:
    """Return the weighted sum of ``max(0, 1 - y z)**2``."""
    return rounded_hinge_loss(design, signed, np.zeros(len(signed)), 2.0, np.inf)
