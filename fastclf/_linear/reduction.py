"""Give a wide table fewer columns, without changing the decision values of any fit to its rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._linalg.blas import blas_for
from fastclf._linear.newton.design import shift_intercepts

_SMALL_GRAM = 1 << 20  # Entries. A Gram matrix is formed only if it is under this or the data.
_QR_BLOCK = 32
_EPS = float(np.finfo(np.float64).eps)


class Reduction:
    """The table as it is. Parameters, or stacks of them, end with the row of intercepts."""

    def __init__(self, X: Matrix) -> None:
        self.X = X

    def expand(self, theta: Array) -> Array:
        """Turn parameters for `X` into those for the original columns."""
        return theta

    def contract(self, theta: Array) -> Array:
        """Return the parameters for `X` that give its rows the same decision values."""
        return theta

    def expand_coef(self, coef: Array) -> Array:
        """Put the columns that were dropped as empty back into a `coef_`."""
        return coef


class _StoredColumns(Reduction):
    """The columns of a sparse table that store some value. Hashed features leave most empty."""

    def __init__(self, X: Matrix, stored: Array) -> None:
        self._kept = np.append(np.flatnonzero(stored), len(stored))
        places, shape = np.empty(len(stored) + 1, np.int32), (X.shape[0], len(self._kept) - 1)
        places[self._kept] = np.arange(len(self._kept))
        indices = places[X.indices]
        self.X = sparse.csr_array((X.data, indices, X.indptr), shape=shape)

    def expand(self, theta: Array) -> Array:
        # With the features last in memory, `coef_` needs no transposing.
        whole = np.zeros((*theta.shape[:-2], theta.shape[-1], self._kept[-1] + 1))
        whole[..., self._kept] = theta.mT
        return whole.mT

    def contract(self, theta: Array) -> Array:
        return theta[..., self._kept, :]

    def expand_coef(self, coef: Array) -> Array:
        whole = np.zeros((len(coef), self._kept[-1]))
        whole[:, self._kept[:-1]] = coef
        return whole


class _RowSpace(Reduction):
    """Orthonormal coordinates for the span of some rows, which holds every L2 solution.

    They are the Cholesky factor of the Gram matrix. The other rows of `X` are 0.
    """

    def __init__(self, rows: Matrix, origin: Array, gram: Array, places: Array, n: int) -> None:
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, lower=True)
        factor = np.tril(factor)[:, :rank]
        self._rows, self._origin, self._basis = rows, origin, pivots[:rank] - 1
        self._triangle, X = factor[:rank], np.zeros((n, rank))
        X[places[pivots - 1]] = factor
        self.X = frozen(X)

    def expand(self, theta: Array) -> Array:
        planes, d = theta.mT.reshape(-1, theta.shape[-2]), self._rows.shape[1]
        weights = np.zeros((self._rows.shape[0], len(planes)))
        weights[self._basis] = linalg.lapack.dtrtrs(self._triangle.T, planes[:, :-1].T)[0]
        whole, step = np.empty((len(planes), d + 1)), 1 + _SMALL_GRAM // d
        for first in range(0, len(planes), step):  # A path's coefficients can dwarf the rows.
            whole[first : first + step, :d] = weights[:, first : first + step].T @ self._rows
        whole[:, d] = planes[:, -1] - whole[:, :d] @ self._origin
        return whole.reshape(*theta.mT.shape[:-1], d + 1).mT

    def contract(self, theta: Array) -> Array:
        theta = shift_intercepts(theta, self._origin)
        scores = np.array([(self._rows @ one[:-1])[self._basis] for one in theta])
        w = [linalg.solve_triangular(self._triangle, one, lower=True) for one in scores]
        return np.concatenate([w, theta[:, -1:]], axis=1)


class _RotatedRows(Reduction):
    """The same from a QR factorisation of dense rows, which is slower, but squares nothing."""

    def __init__(self, rows: Array, origin: Array, places: Array, n: int) -> None:
        # A last column of zeros is left alone by the rotation, as the intercepts must be.
        padded, self._rank = np.c_[rows, np.zeros(len(rows))], min(rows.shape)
        # Recursive blocks, and no explicit Q: three times as fast as `linalg.qr`, or more.
        factors, self._blocks, _ = linalg.lapack.dgeqrt(
            min(_QR_BLOCK, self._rank), padded.T, overwrite_a=True
        )
        self._reflectors, X = factors[:, : self._blocks.shape[1]], np.zeros((n, self._rank))
        X[places] = np.tril(factors[: self._rank].T)
        self._origin, self.X = origin, frozen(X)

    def _rotate(self, planes: Array, trans: str) -> Array:
        """Multiply each plane by Q or by its transpose. `planes` may be overwritten."""
        columns = planes.reshape(-1, planes.shape[-1]).T
        turned, _ = linalg.lapack.dgemqrt(
            self._reflectors, self._blocks, columns, trans=trans, overwrite_c=True
        )
        return np.asarray(turned.T.reshape(planes.shape))

    def expand(self, theta: Array) -> Array:
        whole = np.zeros((*theta.mT.shape[:-1], len(self._reflectors)))
        whole[..., : self._rank] = theta.mT[..., :-1]
        whole = self._rotate(whole, "N")
        whole[..., -1] = theta[..., -1, :] - whole[..., :-1] @ self._origin
        return whole.mT

    def contract(self, theta: Array) -> Array:
        planes = self._rotate(shift_intercepts(theta, self._origin).mT.copy(), "T")
        return np.ascontiguousarray(np.delete(planes.mT, np.s_[self._rank : -1], axis=-2))


class Demand(NamedTuple):
    """What is to be solved on a table."""

    n_outputs: int
    passes: float  #: Over the table, in all.
    free_intercept: bool
    #: The most that an error in the Gram matrix is magnified: the largest weight over the least L2
    #: penalty. Infinite if the penalty changes under a rotation of the columns.
    stiffness: float
    tol: float


def row_space_pays(X: Matrix, n: int, demand: Demand) -> bool:
    """Compare nanoseconds: see `Design.pass_cost`. A step also costs 10 for each parameter."""
    d, lanes = X.shape[1], 1 if demand.n_outputs == 1 else 2 + demand.n_outputs / 5
    stored = X.size * n / X.shape[0]
    if d < 2 * n or n * n > max(stored, _SMALL_GRAM) or not demand.stiffness < math.inf:
        return False
    if sparse.issparse(X):
        counts = np.bincount(X.indices) * (n / X.shape[0])
        d = int(np.minimum(counts, 1).sum())  # The other choice is to drop the empty columns.
        one_pass, gram = 1.5 * stored, 3 * float(counts @ counts) + 20 * stored + 10 * n * n
    else:
        one_pass, gram = 0.3 * stored, stored * (n / 30 + 2)
    saved = (one_pass - 0.3 * n * n) * lanes + 10 * (d - n) * demand.n_outputs
    return bool(gram + n**3 / 30 + 2e5 < demand.passes * saved)


@np.errstate(over="ignore", invalid="ignore")  # The solver reports it.
def row_space(X: Matrix, places: Array, demand: Demand) -> Reduction | None:
    """Return None if rounding in the change of coordinates could move a fit."""
    rows, origin = X if len(places) == X.shape[0] else X[places], np.zeros(X.shape[1])
    if demand.free_intercept and not sparse.issparse(X):
        origin = rows.mean(axis=0)
        rows = rows - origin
    with blas_for(len(places)):
        gram = (rows @ rows.T).toarray() if sparse.issparse(X) else rows @ rows.T
        error = _EPS * math.sqrt(len(gram)) * gram.diagonal().max() * demand.stiffness
        if 0 < error <= (allowed := min(1e-6, math.sqrt(demand.tol))):
            return _RowSpace(rows, origin, gram, places, X.shape[0])
        # A rotation moves each row by a rounding of its length: the root of the Gram matrix's loss.
        if 0 < _EPS * len(gram) * error <= allowed**2 and not sparse.issparse(X):
            return _RotatedRows(rows, origin, places, X.shape[0])
        return None


def reduce_columns(X: Matrix, places: Array, demand: Demand) -> Reduction:
    """Choose the coordinates in which to fit, and to score, the rows at some ascending places."""
    if row_space_pays(X, len(places), demand) and (found := row_space(X, places, demand)):
        return found
    return drop_empty_columns(X, demand.n_outputs)


def drop_empty_columns(X: Matrix, n_outputs: int) -> Reduction:
    """Drop the columns that store nothing, if their parameters would be much of the work."""
    if sparse.issparse(X) and 4 * X.shape[1] * n_outputs > X.size > 0:
        stored = np.zeros(X.shape[1], bool)
        stored[X.indices] = True
        if 3 * np.count_nonzero(stored) < 2 * len(stored):
            return _StoredColumns(X, stored)
    return Reduction(X)
