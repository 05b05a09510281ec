"""The functions k(anchor, x) that a kernel discriminant is a weighted sum of."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._pairwise.kernels import LINEAR, Kernel
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.space import KernelSpace
from fastclf._pairwise.tile import HEIGHT
from fastclf.discriminant_analysis._kda.basis_loops import STRIP, fill_sums, fill_values

_BLOCK_ITEMS = 1 << 23


def row_blocks(n_rows: int, width: int, max_items: int = _BLOCK_ITEMS) -> list[slice]:
    """Cut rows into blocks that hold a bounded number of values, at `width` values a row."""
    step = max(1, min(max_items, _BLOCK_ITEMS) // width)
    return [slice(first, first + step) for first in range(0, n_rows, step)]


def check_kernel_values(values: Array) -> Array:
    """Pass on kernel values, or sums of them, if they are finite."""
    if not np.isfinite(values).all():
        raise ValueError("The kernel gives values that are not finite. Scale the features.")
    return values


class CompiledBasis:
    """One of the built-in kernels, in float64."""

    def __init__(self, kernel: Kernel, anchors: Matrix) -> None:
        # Moving the origin changes no linear discriminant, and keeps the digits of timestamps.
        movable = kernel.kind == LINEAR and not sparse.issparse(anchors)
        self._origin = anchors.mean(axis=0) if movable else None
        self._space = KernelSpace(kernel, anchors - self._origin if movable else anchors)
        self.size = anchors.shape[0]

    def _rows(self, X: Matrix) -> Rows:
        if self._origin is not None:
            X = (X.toarray() if sparse.issparse(X) else X) - self._origin
        return self._space.exact_rows(X)

    def values(self, X: Matrix, first: int = 0) -> Array:
        """Return a row of kernel values for each anchor from `first` on."""
        kernel, anchors = self._space.exact
        out = np.empty((self.size - first, X.shape[0]))
        chosen, cost = np.arange(first, self.size), out.size * self._space.cost(8)
        fill_values(-(-X.shape[0] // STRIP), kernel, anchors, chosen, self._rows(X), out, cost=cost)
        return out

    def combine(self, X: Matrix, weights: Array) -> Array:
        """Return the kernel values of each row of `X` times `weights`, a row for each anchor."""
        kernel, anchors = self._space.exact
        padded = frozen(np.vstack([weights, np.zeros((HEIGHT, weights.shape[1]))]))
        out, chosen = np.empty((X.shape[0], weights.shape[1])), np.arange(self.size)
        for block in row_blocks(len(out), 1 if self._space.sparse else X.shape[1]):
            part, rows = out[block], self._rows(X[block])
            cost = len(part) * self.size * self._space.cost(8)
            fill_sums(
                -(-len(part) // STRIP), kernel, anchors, chosen, padded, rows, part, cost=cost
            )
        return out


class CallableBasis:
    """A kernel that is a Python function of some rows and some anchors."""

    def __init__(self, function: Callable[[Matrix, Any], Any], anchors: Any) -> None:
        self._function, self._anchors = function, anchors
        self.size = anchors.shape[0]

    def values(self, X: Matrix, first: int = 0) -> Array:
        """Return a row of kernel values for each anchor from `first` on."""
        values = self._function(X, self._anchors[first:])
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        if values.shape != (expected := (X.shape[0], self.size - first)):
            raise ValueError(f"kernel returned shape {values.shape}, but {expected} was expected.")
        return np.array(values.T, np.float64, order="C")

    def combine(self, X: Matrix, weights: Array) -> Array:
        """Return the kernel values of each row of `X` times `weights`, a row for each anchor."""
        blocks = row_blocks(X.shape[0], self.size)
        return np.vstack([self.values(X[block]).T @ weights for block in blocks])


def take_columns(values: Array, columns: Array) -> Array:
    """Act as the kernel where rows hold precomputed values, and anchors are column numbers."""
    return values[:, columns]


def coordinate_basis(landmarks: Matrix) -> tuple[CallableBasis, Array, Array]:
    """Return a basis for the linear kernel, its axes as rows, and each as a sum of the landmarks.

    A dot product of two rows keeps no digit of a column that is 1e8 times smaller than another.
    Coordinates along the landmarks' principal axes span the same functions, and square nothing.
    """
    rows = landmarks.toarray() if sparse.issparse(landmarks) else landmarks.copy()
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        rows -= rows.mean(axis=0)
    mixtures, singular, axes = np.linalg.svd(rows, full_matrices=False)
    rank = max(1, np.count_nonzero(singular > 10 * np.finfo(np.float64).eps * singular[0]))
    basis = CallableBasis(lambda X, anchors: X @ anchors.T, axes[:rank])
    return basis, axes[:rank], mixtures[:, :rank] / (singular[:rank] if singular[0] else np.inf)


Basis = CompiledBasis | CallableBasis
