"""The rows of a problem, and the sums over them that every loss is made of."""

import copy
import functools
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import column_moments
from fastclf._linalg.centred import subtract_origin
from fastclf._linear.newton import passes
from fastclf._linear.newton.factors import find_loadings, loadings_cost
from fastclf._linear.newton.problem import Size
from fastclf._linear.rows import as_rows

_FAR = 30.0  # Standard deviations between a column's mean and 0 that are worth a centred copy.
_WORTH_SAMPLING = 1 << 19  # Values. In a larger table, a few rows may show that no column is far.
_SCATTER_COST = 16  # Vectorised multiplications that take as long as one that is not.
_MAX_PARTS = 64  # Of a pass, which can use no more threads than that.
_CALL_NANOSECONDS = 4e4  # Of the Python round a pass.
_SCATTERED = 3  # Most passes skip rows, so they take so many times the cost of streaming.
_GAP = 64  # Between the sums of two parts, or their threads would fight over cache lines.
_PART_NANOSECONDS = 4e4  # The least work in a part: twice what repays waking the threads.


def find_origin(X: Matrix, weights: Array) -> Array:
    """Return the mean of each column that is far from 0, such as a timestamp, and 0 for the rest.

    Squaring such a column would leave no digits for its variance. Any origin gives the same model,
    since the intercept is free, so a rough one will do.
    """
    if sparse.issparse(X):
        return _sparse_origin(X, np.flatnonzero(weights))
    if X.size > _WORTH_SAMPLING:
        rows = np.flatnonzero(weights)
        rows = rows[:: 1 + len(rows) // 64]
        if not (origin := _far_means(X[rows], weights[rows], _FAR / 10)).any():
            return origin
    return _far_means(X, weights, _FAR)


@np.errstate(over="ignore", invalid="ignore")  # The driver reports an overflow.
def _far_means(X: Array, weights: Array, deviations: float) -> Array:
    mean, variance = column_moments(X, weights)
    return np.where(abs(mean) > deviations * np.sqrt(variance), mean, 0.0)


def _sparse_origin(X: Matrix, rows: Array) -> Array:
    """Judge by a few rows: a column that is far from 0 is stored in nearly all of them."""
    origin, rows = np.zeros(X.shape[1]), rows[:: 1 + len(rows) // 32]
    ends = (lengths := X.indptr[rows + 1] - X.indptr[rows]).cumsum()
    at = np.arange(lengths.sum()) + (X.indptr[rows + 1] - ends).repeat(lengths)
    full = np.bincount(X.indices[at], minlength=X.shape[1]) == len(rows)
    if full.any():
        values = X.data[at[full[X.indices[at]]]].reshape(len(rows), -1)
        origin[full] = find_origin(values, np.ones(len(rows)))
    return origin


def shift_intercepts(theta: Array, origin: Array) -> Array:
    """Return the parameters that give the same decision values once `origin` is subtracted."""
    shifted = theta.copy()
    if origin.any():
        shifted[..., -1, :] += origin @ theta[..., :-1, :]
    return shifted


class Design:
    """The rows that have weight, less `origin`, each followed by a 1 if there is an intercept.

    Arrays with an entry for each row follow `rows`, and not the rows of `X`. It lists each row
    `copies` times over.
    """

    def __init__(
        self, X: Matrix, weights: Array, origin: Array, intercept: bool, copies: int = 1
    ) -> None:
        self.X = subtract_origin(X, origin) if origin.any() else X
        self.origin, self.intercept = origin, intercept
        rows = np.flatnonzero(weights > 0)
        self._is_whole = len(rows) == len(weights) and copies == 1
        self.rows = frozen(rows.repeat(copies) if copies > 1 else rows, np.int64)
        self.weights = frozen(self.select(weights))
        self.compiled = as_rows(self.X)
        n, self.side = len(self.rows), X.shape[1] + 1
        if sparse.issparse(X):
            lengths = self.select(np.diff(self.X.indptr)) + 1.0
            self.size = Size(n, int(lengths.sum()), _SCATTER_COST * float(lengths @ lengths) / 2)
        else:
            self.size = Size(n, n * self.side, n * self.side * (self.side + 16) / 2)
        # Nanoseconds. A dense value streams from memory, 8 bytes at 27 GB/s. A sparse one takes an
        # indexed read and an indexed write. A row's loss and its short sums take about 5.
        per_value = 1.5 if sparse.issparse(X) else 0.3
        self._row_cost = 5 + per_value * self.size.stored / max(n, 1)
        #: The nanoseconds of all its passes and Gram matrices so far, as estimated from shapes.
        self.spent = 0.0

    @classmethod
    def centred(cls, X: Matrix, weights: Array, intercept: bool, copies: int = 1) -> "Design":
        """Choose the origin from the rows themselves."""
        origin = find_origin(X, weights) if intercept else np.zeros(X.shape[1])
        return cls(X, weights, origin, intercept, copies)

    def reweighted(self, factors: Array) -> "Design":
        """Multiply the weights by some positive factors."""
        design = copy.copy(self)
        design.weights = frozen(self.weights * factors)
        return design

    def restrict(self, features: Array) -> "Design":
        """Keep some features, in ascending order."""
        X = self.select(self.X[:, features])
        return Design(X, self.weights, np.zeros(len(features)), self.intercept)

    def select(self, values: Matrix) -> Matrix:
        """Keep the entries of the rows that have weight."""
        return values if self._is_whole else values[self.rows]

    @staticmethod
    def _parts(cost: float, output_size: int) -> int:
        """Cut a pass into parts that outweigh their outputs. The threads have no say in this."""
        wanted = min(_MAX_PARTS, cost / _PART_NANOSECONDS, max(2, cost / (40 * output_size)))
        return 1 << max(0, int(wanted).bit_length() - 1)

    def pass_cost(self, n_rows: float, n_outputs: int) -> float:
        """Return the nanoseconds that a loss and its gradient take over so many rows."""
        return n_rows * self._row_cost * (1 if n_outputs == 1 else 2 * (1 + n_outputs // 10))

    def sweep(self, rows: Array, term: Any, theta: Array) -> tuple[float, Array]:
        """Return the sum of a pointwise loss over some rows, and its gradient."""
        n_outputs = theta.shape[1]
        cost = self.pass_cost(len(rows), n_outputs)
        parts = self._parts(cost, theta.size)
        self.spent += _SCATTERED * cost + _CALL_NANOSECONDS
        gradients, losses = np.zeros((parts, self.side + _GAP, n_outputs)), np.zeros(parts)
        arguments = self.compiled, rows, term, frozen(theta.ravel())
        passes.sweep(parts, *arguments, gradients.reshape(parts, -1), losses, cost=cost)
        gradient = (gradients.sum(axis=0) if parts > 1 else gradients[0])[: self.side]
        if not self.intercept:
            gradient[-1] = 0
        return float(losses.sum()), gradient

    def powers(self, weights: Array) -> Array:
        """Return the sums of the rows and of their squares: a column for each row of `weights`."""
        sums = self._powers(weights)
        if not self.intercept:
            sums[0] = sums[1, -1] = 0
        return sums

    def _powers(self, weights: Array) -> Array:
        cost = weights.size * self._row_cost
        parts = self._parts(cost, 2 * len(weights) * self.side)
        out = np.zeros((parts, 2, len(weights), self.side + _GAP))
        arguments = (self.compiled, self.rows, frozen(weights), self.side - 1, out)
        passes.sum_powers(parts * len(weights), *arguments, cost=cost)
        return np.ascontiguousarray(out.sum(axis=0).swapaxes(1, 2)[:, : self.side])

    def quadratics(self, a: Array, b: Array, constant: float) -> Array:
        """Return a constant plus the sum of ``a * x**2 + b * x`` over each row."""
        out, cost = np.full(len(self.rows), constant), len(self.rows) * self._row_cost
        parts = self._parts(cost, 1)
        arguments = (self.compiled, self.rows, frozen(a), frozen(b), out)
        passes.quadratics(parts, parts, *arguments, cost=cost)
        return out

    @functools.cached_property
    def _plain_powers(self) -> Array:
        return self._powers(self._ones[None])[:, :-1, 0]

    @functools.cached_property
    def units(self) -> Array:
        """Each sparse column's sum of squares, for each value that it stores. Empty if dense."""
        if not sparse.issparse(self.X):
            return frozen(())
        sums, squares = self._plain_powers
        with np.errstate(over="ignore", invalid="ignore"):
            spread = np.maximum(
                squares - self.intercept * sums**2 / len(self.rows), 1e-10 * squares
            )
        counts = np.zeros(len(sums))
        np.add.at(counts, self.select(self.X).indices, 1.0)  # `bincount` would copy the indices.
        return frozen(spread / np.maximum(counts, 1))

    @functools.cached_property
    def leverage(self) -> Array:
        """How long each row of `X` is once standardised. A row with a rare feature is long."""
        mean, square = self._plain_powers / len(self.rows)
        variance = square - mean**2
        precision = np.divide(1, variance, np.zeros(len(mean)), where=variance > 1e-9 * square)
        norms = self.quadratics(precision, -2 * mean * precision, float(mean**2 @ precision))
        leverage = np.ones(self.X.shape[0])
        leverage[self.rows] += np.maximum(norms, 0)
        return frozen(leverage)

    @functools.cached_property
    def loadings(self) -> Array:
        """The columns' common `factors`. Only for dense rows."""
        return find_loadings(self.X, self.rows, self.intercept)

    def loadings_price(self, n_outputs: int) -> float:
        """Return the passes that `loadings` would still cost."""
        if "loadings" in vars(self):
            return 0.0
        cost = np.inf if sparse.issparse(self.X) else loadings_cost(len(self.rows), self.side - 1)
        return cost / (1 + self.pass_cost(len(self.rows), n_outputs))

    @functools.cached_property
    def _draw(self) -> passes.RowSampling:
        leverage = self.select(self.leverage)
        uniform = np.random.default_rng(0).random(len(leverage))
        return passes.RowSampling(frozen(leverage), frozen(uniform / leverage))

    @functools.cached_property
    def _ones(self) -> Array:
        return frozen(np.ones(len(self.rows)))

    def grams(self, left: Array, right: Array | None, pairs: Array, share: float) -> Array:
        """Return X'WX for each pair (k, l), with ``left[k] * right[l]`` on the diagonal of W."""
        share = min(share, 1.0)
        # Two multiply-adds of 4 lanes a cycle at 3 GHz make about 25 products a nanosecond.
        cost = len(pairs) * (len(self.rows) + share * self.size.products / 25)
        self.spent += cost * int(np.count_nonzero(left[0])) / max(1, len(self.rows))
        parts = max(1, self._parts(cost, len(pairs) * self.side**2 // 4) // len(pairs))
        out = np.zeros((parts, len(pairs), self.side, self.side))
        weights = frozen(left), frozen(self._ones[None] if right is None else right)
        draw = self._draw if share < 1 else passes.RowSampling(self._ones, self._ones)
        arguments = (self.compiled, self.rows, *weights, frozen(pairs, np.int64), draw, share)
        passes.sum_grams(parts * len(pairs), *arguments, out, cost=cost)
        grams = out.sum(axis=0) if parts > 1 else out[0]
        if not self.intercept:
            grams[:, -1] = grams[:, :, -1] = 0
        return grams
