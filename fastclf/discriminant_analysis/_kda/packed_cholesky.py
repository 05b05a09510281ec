"""A large symmetric matrix, held as the panels of its lower triangle and factorised in place.

One call to LAPACK would need twice the memory and twice the kernel values, and would ignore
Ctrl-C for many seconds. A panel is C-ordered, so BLAS takes any range of its rows, transposed,
without a copy.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dgemm, dtrsm
from scipy.linalg.lapack import dpotrf

from fastclf._core.arrays import Array

_WIDTH = 256


def _add_product(out: Array, factor: float, left: Array, right: Array) -> None:
    """Add ``factor * left @ right.T`` to `out`, in place."""
    dgemm(factor, right.T, left.T, 1.0, out.T, trans_a=True, overwrite_c=True)


class PackedCholesky:
    """The matrix, and after `factorise` its Cholesky factor."""

    def __init__(self, size: int, panel: Callable[[int, int], Array]) -> None:
        """`panel(first, stop)` gives those columns, from row `first` down."""
        self.size, self._firsts = size, np.arange(0, size, _WIDTH)
        self._widths = np.minimum(_WIDTH, size - self._firsts)
        self._edges = np.append(0, np.cumsum(self._widths * (size - self._firsts)))
        self.entries, self._panels = np.empty(self._edges[-1]), []
        for i, (first, width) in enumerate(zip(self._firsts, self._widths, strict=True)):
            self._panels.append(
                self.entries[self._edges[i] : self._edges[i + 1]].reshape(-1, width)
            )
            self._panels[i][:] = panel(int(first), int(first + width))

    def layout(self) -> tuple[Array, Array]:
        """Return b and s such that entry (i, j), for i >= j, is ``entries[b[j] + i * s[j]]``."""
        panel, within = np.divmod(np.arange(self.size), _WIDTH)
        return (self._edges[:-1] - self._firsts * self._widths)[panel] + within, self._widths[panel]

    def diagonal(self) -> Array:
        """Return a copy of the diagonal."""
        return np.concatenate([panel.diagonal() for panel in self._panels])

    def add_diagonal(self, values: Array) -> None:
        """Add a value to each diagonal entry."""
        for panel in self._panels:
            np.fill_diagonal(panel, panel.diagonal() + values[-len(panel) :][: panel.shape[1]])

    def add_products(self, factor: float, rows: Array) -> None:
        """Add ``factor * rows @ rows.T``."""
        for panel in self._panels:
            below = rows[-len(panel) :]
            _add_product(panel, factor, below, below[: panel.shape[1]])

    def factorise(self) -> bool:
        """Replace the matrix by its Cholesky factor. Return False if it has none."""
        for done, panel in enumerate(self._panels):
            height, width = panel.shape
            for earlier in self._panels[:done]:
                _add_product(panel, -1.0, earlier[-height:], earlier[-height:][:width])
            if dpotrf(panel[:width].T, overwrite_a=True)[1] != 0:
                return False
            if height > width:
                dtrsm(1.0, panel[:width].T, panel[width:].T, trans_a=True, overwrite_b=True)
        return True

    def solve(self, right: Array) -> Array:
        """Return the inverse of the factorised matrix times `right`."""
        return _solve(self._panels, np.array(right, np.float64, order="C"))

    def invert(self) -> None:
        """Replace the Cholesky factor by the inverse of the matrix."""
        for done, panel in enumerate(self._panels):
            # A trailing block of the inverse depends only on the same block of the factor.
            panel[:] = _solve(self._panels[done:], np.eye(*panel.shape))


def _solve(panels: list[Array], right: Array) -> Array:
    """Substitute forwards and then backwards, in place."""
    steps = []
    for panel in panels:
        width, rows = panel.shape[1], right[-len(panel) :]
        steps.append((panel[:width].T, panel[width:].T, rows[:width].T, rows[width:].T))
    for corner, below, own, later in steps:
        dtrsm(1.0, corner, own, side=1, overwrite_b=True)
        if later.size:
            dgemm(-1.0, own, below, 1.0, later, overwrite_c=True)
    for corner, below, own, later in reversed(steps):
        if later.size:
            dgemm(-1.0, later, below, 1.0, own, trans_b=True, overwrite_c=True)
        dtrsm(1.0, corner, own, side=1, trans_a=True, overwrite_b=True)
    return right
