"""Prepares rows for the kernels: exactly in float64, or centred and scaled in float32."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr, Matrix, as_csr, frozen
from fastclf._core.columns import column_moments, typical_row
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.clusters import Clusters, find_clusters
from fastclf._pairwise.kernels import KINDS, LINEAR, POLY, RBF, SIGMOID, Kernel
from fastclf._pairwise.locality import WORTH_BOXES, Locality, guess_locality, is_large
from fastclf._pairwise.panels import Dense, Gram, Rows, Sparse

OVERFLOW = "The kernel's values overflow float64. Scale the features."

_CHUNK = 256  # Rows in one task.
# Past these values of gamma * |x|^2, the norm expansion loses too many digits. A kernel value's
# relative error is about that times epsilon: 1e-5 in float32, and 2e-12 in float64.
EXPANSION_LIMIT_32, _EXPANSION_LIMIT_64 = 100.0, 1e4


class Operand(NamedTuple):
    """Rows in one precision, with the kernel that goes with their scaling."""

    kernel: Kernel
    rows: Rows

    @property
    def values(self) -> Array:
        """The rows' array, unless they are sparse."""
        return self.rows.values  # type: ignore[union-attr]


def make_kernel(
    name: str, gamma: Any, coef0: float, degree: int, X: Matrix, weights: Array
) -> Kernel:
    """Build a kernel from scikit-learn's parameters. ``gamma="scale"`` respects the weights."""
    if name == "linear":
        return Kernel(LINEAR)
    if gamma == "auto":
        gamma = 1 / X.shape[1]
    elif gamma == "scale":
        variance = _overall_variance(X, weights)
        if not math.isfinite(variance):
            raise ValueError("The variance of X overflows float64. Scale the features.")
        gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    return Kernel(KINDS[name], float(gamma), float(coef0), int(degree))


def _overall_variance(X: Matrix, weights: Array) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        if not sparse.issparse(X):
            means, variances = column_moments(X, weights)
            spread = means - means.sum() / len(means)
            return float(variances.sum() + spread @ spread) / len(means)
        lengths, cells = np.diff(X.indptr), weights.sum() * X.shape[1]
        stored, unstored = np.repeat(weights, lengths), (weights * (X.shape[1] - lengths)).sum()
        mean = (stored * X.data).sum() / cells
        return float(((stored * (X.data - mean) ** 2).sum() + unstored * mean**2) / cells)


@parallel
def _narrow(task: int, X: Array, centre: Array, scale: float, out: Array, norms: Array) -> None:
    d = X.shape[1]
    for i in range(task * _CHUNK, min(len(X), (task + 1) * _CHUNK)):
        squares = simd.full(X, 0.0)
        for j in range(0, d, simd.width(X)):
            moved = (simd.load(X, i * d + j, d - j) - simd.load(centre, j, d - j)) * scale
            simd.store(out, i * d + j, moved, d - j)
            squares = simd.fma(moved, moved, squares)
        norms[i] = simd.total(squares)


def narrow(X: Array, centre: Array, scale: float) -> Dense:
    """Return ``(X - centre) * scale`` in float32."""
    values, norms = np.empty(X.shape, np.float32), np.empty(len(X), np.float32)
    tasks = -(-len(X) // _CHUNK)
    _narrow(tasks, frozen(X), frozen(centre), float(scale), values, norms, cost=X.size)
    return Dense(frozen(norms, np.float32), frozen(values, np.float32))


def _sparse_rows(csr: Csr, scale: float, dtype: Any) -> Sparse:
    lengths = np.diff(csr.indptr)
    with np.errstate(over="ignore"):
        data = csr.data if scale == 1 else csr.data * scale
        norms = np.add.reduceat(np.append(data * data, 0.0), csr.indptr[:-1]) * (lengths > 0)
        csr = Csr(frozen(data, dtype), csr.indices, csr.indptr, csr.n_features)
        return Sparse(frozen(norms, dtype), csr, int(lengths.max(initial=0)))


def _expandable(norms: Array) -> Array:
    """Keep the norms at which a subset of the anchors, such as support vectors, may be expanded."""
    return np.where(norms < 2 * _EXPANSION_LIMIT_64, norms, 0.0)


def _values_and_magnitudes(
    kernel: Kernel, products: Array, sizes: Array, norms: Array
) -> tuple[Array, Array]:
    """Finish dot products whose terms add up to `sizes`. `norms` sums both rows' squared norms."""
    if kernel.kind == LINEAR:
        return products, sizes
    if kernel.kind == RBF:
        # Where the expansion cancels, take the rows to be as near as it allows.
        exponents = kernel.gamma * np.fmax((1 - 1e-13) * norms - 2 * products, 0)
        values = np.exp(-exponents)
        return values, values * (1 + exponents + 2 * _expandable(kernel.gamma * norms / 2))
    base, sizes = kernel.gamma * products + kernel.coef0, kernel.gamma * sizes + abs(kernel.coef0)
    if kernel.kind == POLY:
        slopes = kernel.degree * abs(base) ** max(kernel.degree - 1, 0)
        return base**kernel.degree, slopes * sizes
    steepest = np.maximum(abs(base) - 1e-13 * sizes, 0)
    return np.tanh(base), 1 + sizes / np.cosh(steepest) ** 2


def _stays_sparse(kernel: Kernel, X: Matrix) -> bool:
    """Say whether CSR rows are faster as they are.

    From a third full, the dense tile is faster (see `KernelSpace.cost`), and at 8 bytes a value
    against CSR's 12 it needs at most twice the memory. Boxes repay twice that again.
    """
    density = X.nnz / (X.shape[0] * X.shape[1])
    if is_large(kernel, *X.shape) and 1 / 6 < density < 1 / 3:
        return guess_locality(kernel, X).near > WORTH_BOXES / 3
    return bool(density < 1 / 3)


class KernelSpace:
    """A kernel and the rows that it is anchored on: training rows, or support vectors.

    `exact` and `fast` are those rows in float64 and float32. Other rows, such as queries, go
    through `exact_rows` or `fast_rows` to be paired with them.
    """

    is_precomputed = False
    #: The most by which a sample of a precomputed matrix differs from its transpose.
    asymmetry = 0.0

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.sparse = sparse.issparse(X) and _stays_sparse(kernel, X)
        self.kernel, self.n_rows, self.n_features = kernel, X.shape[0], X.shape[1]
        #: The multiply-adds in one dot product.
        self.depth = X.nnz / X.shape[0] if self.sparse else X.shape[1]
        # Each panel has a table over the features. Hashed features would make it huge.
        self._used: Array | None = None
        self._data = self._align(X)
        if self.sparse and X.shape[1] > 4 * X.nnz:
            used, places = np.unique(X.indices, return_inverse=True)
            self._used = np.append(used, self.n_features)  # So that every feature has a place.
            self._data = self._renumber(self._data, places)

    @classmethod
    def precomputed(cls, gram: Array) -> "KernelSpace":
        """Anchor on the rows behind a square kernel matrix. They exist only in float64."""
        space = cls(Kernel(LINEAR), gram)
        space.exact = Operand(space.kernel, Gram(frozen(gram.diagonal()), frozen(gram)))
        space.depth, space.is_precomputed = 32, True
        sample = gram[:: 1 + len(gram) // 256, :: 1 + len(gram) // 256]
        space.asymmetry = float(abs(sample - sample.T).max())
        if space.asymmetry > 1e-4 * abs(sample).max():  # SMO could circle for ever.
            raise ValueError("The kernel matrix is not symmetric. Pass (K + K.T) / 2 instead.")
        return space

    def _align(self, X: Matrix) -> Any:
        if not self.sparse:
            return frozen(X.toarray() if sparse.issparse(X) else X)
        csr = as_csr(X if sparse.issparse(X) else sparse.csr_array(X))
        return (
            csr if self._used is None else self._renumber(csr, self._used.searchsorted(csr.indices))
        )

    def _renumber(self, csr: Csr, places: Array) -> Csr:
        """Give used features the odd numbers. Others fall between them, so the order is kept."""
        assert self._used is not None
        ranks = 2 * places + (self._used[places] == csr.indices)
        return Csr(csr.data, frozen(ranks, np.int32), csr.indptr, 2 * len(self._used) - 1)

    def cost(self, itemsize: int) -> float:
        """Guess the nanoseconds that one kernel value takes, in floats of this size.

        Two 64-byte multiply-adds a cycle at 3 GHz cover about 400 bytes a nanosecond. `exp` and the
        sum take some 20 more operations. A sparse step counts as 4, for it also loads an index and
        a panel's vector, which a dense tile shares among its rows. See `benchmarks.pairwise.Tile`.
        """
        return (self.depth * (4 if self.sparse else 1) + 20) * itemsize / 400

    def locality(self, size: int) -> Locality:
        """Guess what a sum over so many of the rows could gain from their geometry."""
        large = not self.sparse and is_large(self.kernel, size, self.n_features)
        return self._locality if large else Locality()

    @functools.cached_property
    def _locality(self) -> Locality:
        return guess_locality(self.kernel, self._data)

    @functools.cached_property
    def clusters(self) -> Clusters | None:
        """The clusters of dense rows that the Gaussian kernel hardly connects, if there are any."""
        return find_clusters(self._data, self.kernel.gamma)

    def _exact(self, data: Any) -> Rows:
        if self.sparse:
            return _sparse_rows(data, 1.0, np.float64)
        return Dense(frozen(np.einsum("ij,ij->i", data, data)), data)

    def _fast(self, data: Any) -> Rows:
        scale = math.sqrt(self.kernel.gamma)
        if self.sparse:
            return _sparse_rows(data, scale, np.float32)
        return narrow(data, self._centre, scale)

    @functools.cached_property
    def _centre(self) -> Array:
        # Centre first: float32 keeps 7 digits, and a column of timestamps needs 10.
        if self.kernel.kind != RBF:
            return np.zeros(self.n_features)
        return typical_row(self._data, np.arange(self.n_rows))

    @functools.cached_property
    def exact(self) -> Operand:
        """The anchor rows in float64."""
        rows = self._exact(self._data)
        reach = self.kernel.gamma * float(rows.norms.max())
        distances = self.kernel.kind == RBF and not reach < _EXPANSION_LIMIT_64
        return Operand(self.kernel._replace(distances=distances), rows)

    @functools.cached_property
    def fast(self) -> Operand:
        """The anchor rows in float32."""
        rows = self._fast(self._data)
        far = not self.sparse and rows.norms.max() > EXPANSION_LIMIT_32
        distances = bool(self.kernel.kind == RBF and far)
        return Operand(self.kernel._replace(gamma=1.0, distances=distances), rows)

    def exact_rows(self, X: Matrix) -> Rows:
        """Prepare other rows to be paired with `exact`."""
        return self._exact(self._align(X))

    def fast_rows(self, X: Matrix) -> Rows:
        """Prepare other rows to be paired with `fast`."""
        return self._fast(self._align(X))

    def refuse_overflow(self, rows: Array) -> None:
        """Refuse anchor rows whose dot products, or their powers, are past float64's range."""
        if (
            self.kernel.kind != RBF
            and not self.magnitudes(self.exact, self.exact.rows)[rows].max() < 1e300
        ):
            raise ValueError(OVERFLOW)

    def magnitudes(self, operand: Operand, rows: Rows) -> Array:
        """Bound what rounding acts on, between each of `rows` and any anchor row.

        A kernel value is off by a small multiple of this, times the precision's epsilon.
        """
        kernel = operand.kernel
        with np.errstate(over="ignore", invalid="ignore"):
            norms = kernel.gamma * rows.norms.astype(np.float64)
            if kernel.kind == RBF:  # Only an anchor near the row counts, and it has a like norm.
                if not kernel.distances:
                    return np.asarray(1 + norms)
                if rows.norms.itemsize == 4:  # A difference is only as good as the rounded rows.
                    return np.asarray(1 + np.sqrt(norms))
                return np.asarray(1 + _expandable(norms))
            products = np.sqrt(abs(norms) * kernel.gamma * float(abs(operand.rows.norms).max()))
            if isinstance(rows, Gram):  # The diagonal bounds the rest only if it is semidefinite.
                sample = rows.values[:: 1 + len(norms) // 16]
                return np.asarray(np.maximum(products, abs(sample).max(axis=0)))
            if kernel.kind == POLY:
                return np.asarray(
                    max(kernel.degree, 1) * (products + abs(kernel.coef0)) ** kernel.degree
                )
            return np.asarray(products + (1 + abs(kernel.coef0) if kernel.kind == SIGMOID else 0))

    def blocks(self, rows: Array, columns: Array, step: int) -> Iterator[tuple[Array, Array]]:
        """Yield the kernel of `step` anchor rows at a time with some others, and its magnitudes.

        These magnitudes are each value's own, and so far tighter than those of a whole row.
        """
        kernel, anchors = self.exact
        parts = (rows[i : i + step] for i in range(0, len(rows), step))
        if isinstance(anchors, Gram):  # Its values are given, so only their products are rounded.
            for part in parts:
                values = anchors.values[np.ix_(part, columns)]
                yield values, abs(values) / 4
            return
        X = self._data
        if self.sparse:
            X = sparse.csr_array(X[:3], shape=(self.n_rows, X.n_features))
        right = X[columns].T
        right_sizes = abs(right)
        for part in parts:
            products, sizes = X[part] @ right, abs(X[part]) @ right_sizes
            if self.sparse:
                products, sizes = products.toarray(), sizes.toarray()
            norms = anchors.norms[part, None] + anchors.norms[columns]
            yield _values_and_magnitudes(kernel, products, sizes, norms)
