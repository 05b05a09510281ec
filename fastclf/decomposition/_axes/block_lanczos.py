"""The leading eigenvectors of a matrix that is known only by its products with blocks of vectors.

A pass over the rows costs little more for a few vectors than for one, since memory sets the pace.
The basis is kept orthogonal in full. When it is full, it restarts from its best vectors.
"""

import math
from collections.abc import Callable

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linalg.products import times_scatter

#: Takes vectors as rows, and returns their products with the matrix as rows.
Multiply = Callable[[Array], Array]

_TOLERANCE = 1e-11  # Of a residual over its eigenvalue. The value's own error is the square.
_ROUNDING = 1e-15  # Of the largest eigenvalue.
_ALIKE = 1e-8
_EPS, _NEGLIGIBLE = np.finfo(np.float64).eps, 1e-100
_SPARE_BLOCKS = 12


def _project_out(basis: Array, block: Array) -> None:
    if len(block) > 2:
        block -= times_scatter(basis, block)
    else:  # They would leave most of a tile's lanes empty.
        for vector in block:
            vector -= basis @ vector @ basis


def _extend(basis: Array, block: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Return orthonormal rows beyond a basis, and the matrix that mixes them into `block`.

    The block is orthogonal to the basis but for rounding, which may be all that it holds.
    """
    mixture, size = np.eye(len(block)), float(np.vdot(block, block)) / len(block)
    while True:
        _project_out(basis, block)
        squares, rotation = np.linalg.eigh(block @ block.T)
        if squares[0] > max(size / 8, _NEGLIGIBLE**2):  # So this last step magnifies no rounding.
            roots = np.sqrt(squares)
            return (rotation / roots).T @ block, mixture @ rotation * roots
        block = rotation.T @ block
        sizes = np.sqrt(np.einsum("ij,ij->i", block, block))
        mixture = mixture @ rotation * sizes
        for lost in np.flatnonzero(sizes <= max(_NEGLIGIBLE, _EPS * size**0.5)):
            block[lost], sizes[lost] = random.standard_normal(block.shape[1]), block.shape[1] ** 0.5
        block /= sizes[:, None]
        size = 1.0


class _Krylov:
    """An orthonormal basis, and the lower triangle of the matrix's form in it."""

    def __init__(self, multiply: Multiply, size: int, width: int, capacity: int) -> None:
        self._multiply, self._random = multiply, np.random.default_rng(0)
        self._basis, self._reduced = np.empty((capacity, size)), np.zeros((capacity, capacity))
        start = self._random.uniform(-1, 1, (width, size))
        self._next, self.count = _extend(self._basis[:0], start, self._random)[0], 0
        self._link = np.empty((width, 0))  # The next block's products with the last rows.

    def grow(self) -> None:
        """Add the next block."""
        block, first = self._next, self.count
        self.count, linked = first + len(block), first - self._link.shape[1]
        self._basis[first : self.count], images = block, self._multiply(block)
        known = np.hstack([self._link, images @ block.T])
        self._reduced[first : self.count, linked : self.count] = known
        images -= known @ self._basis[linked : self.count]
        self._next, mixture = _extend(self._basis[: self.count], images, self._random)
        self._link = mixture.T

    def ritz_pairs(self) -> tuple[Array, Array, Array]:
        """Return the estimates by falling value: values, mixtures of the basis, and residuals."""
        values, mixtures = np.linalg.eigh(self._reduced[: self.count, : self.count])
        mixtures = np.ascontiguousarray(mixtures.T[::-1])
        return values[::-1], mixtures, self._link @ mixtures[:, -self._link.shape[1] :].T

    def restart(self, values: Array, mixtures: Array, residuals: Array, kept: int) -> Array:
        """Keep only the best estimates as the basis, and return them."""
        for first in range(0, self._basis.shape[1], 4096):  # No second basis is needed.
            columns = self._basis[: self.count, first : first + 4096]
            columns[:kept] = mixtures[:kept] @ columns
        self._reduced[:] = 0
        self._reduced[:kept, :kept] = np.diag(values[:kept])
        self._link, self.count = residuals[:, :kept], kept
        return self._basis[:kept]


def _steps_to_next_test(steps: int, residuals: Array, allowed: Array) -> int:
    """Return a third of the steps left at the pace so far, since a test solves an eigenproblem."""
    excess = (residuals / np.maximum(allowed, _TOLERANCE * residuals + _NEGLIGIBLE)).max()
    digits_left = math.log10(max(excess, 1))
    digits_won = -math.log10(_TOLERANCE) - digits_left
    return max(1, int(steps * min(0.5, digits_left / (1 + 3 * digits_won))))


def _converge(multiply: Multiply, size: int, count: int, width: int) -> tuple[Array, Array]:
    capacity = 2 * count + _SPARE_BLOCKS * width
    if capacity + 2 * width > size:
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:count], vectors.T[::-1][:count]
    krylov, steps, due = _Krylov(multiply, size, width, capacity), 0, 2 + count // width
    while True:
        while steps < due and krylov.count + width <= capacity:
            krylov.grow()
            steps += 1
        values, _, residuals = pairs = krylov.ritz_pairs()
        allowed = _TOLERANCE * abs(values[:count]) + _ROUNDING * values[0]
        sizes = np.linalg.norm(residuals[:, :count], axis=0)
        if (sizes <= allowed).all():
            return values[:count], krylov.restart(*pairs, count).copy()
        due = steps + _steps_to_next_test(steps, sizes, allowed)
        if krylov.count + width > capacity:
            krylov.restart(*pairs, count + (capacity - count) * 3 // 8)


def leading_eigenpairs(
    multiply: Multiply, size: int, count: int, width: int
) -> tuple[Array, Array]:
    """Return a positive semi-definite matrix's largest eigenvalues, and their vectors as rows.

    The blocks have `width` vectors at first, which must be two or more.
    """
    while True:
        values, vectors = _converge(multiply, size, count, width)
        values = np.maximum(values, 0)
        # Blocks find only as many copies of an eigenvalue as they are wide. More would matter only
        # if they displaced a smaller one.
        above = values[values > (1 + _ALIKE) * values[-1] + 1e3 * _ROUNDING * values[0]]
        if not (above[width - 1 :] > (1 - _ALIKE) * above[: max(0, len(above) - width + 1)]).any():
            return values, vectors
        width *= 4
