"""Finds clusters of rows that lie far apart, in any direction, and bounds the gaps between them.

Each row belongs to the *cell* of its nearest centre. A cell's *margin* against another is the least
distance of its rows from the plane halfway between the two centres. Rows on opposite sides of that
plane are at least the sum of the two margins apart. Cells with no wide gap join into a cluster.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from fastclf._core.arrays import Array
from fastclf._pairwise.locality import SEPARATION, TYPICAL_EXPONENT

_MOST_CELLS = 512
_ROWS_PER_CELL = 32  # With fewer, finding the cells would cost a good part of a pass.
_SAMPLE = 2048  # Rows from which centres are picked at a time.
_BLOCK = 1 << 18  # Distances at a time.
_LARGEST = 0.8  # The share of the rows in one cluster, past which the others save too little.


class _Centres:
    """Points, measured from their median so that the expansion of a distance cancels little."""

    def __init__(self, points: Array) -> None:
        self.origin = np.median(points, axis=0)
        self.points = points - self.origin
        self.norms = np.einsum("ij,ij->i", self.points, self.points)

    def _blocks(self, X: Array, rows: Array) -> Iterator[tuple[Array, Array]]:
        """Yield some rows' squared norms, and their squared distances less those."""
        step = _BLOCK // max(self.points.shape)
        for first in range(0, len(rows), step):
            block = X[rows[first : first + step]] - self.origin
            rest = block @ (-2 * self.points.T)
            rest += self.norms
            yield np.einsum("ij,ij->i", block, block), rest

    def nearest(self, X: Array, rows: Array) -> tuple[Array, Array]:
        """Return each row's cell, and its squared distance from the centre."""
        cells, squares = [], []
        for norms, rest in self._blocks(X, rows):
            cells.append(rest.argmin(axis=1))
            squares.append(norms + rest[np.arange(len(rest)), cells[-1]])
        return np.concatenate(cells), np.concatenate(squares)

    def margins(self, X: Array, rows: Array, cells: Array) -> Array:
        """Return each cell's margin against each other one. An empty cell's are infinite."""
        k, d = self.points.shape
        leads, order = np.full((k, k), np.inf), cells.argsort(kind="stable")
        for cell, members in enumerate(np.split(rows[order], np.bincount(cells).cumsum()[:-1])):
            for norms, rest in self._blocks(X, members):
                sizes = norms.max() + self.norms[cell] + self.norms
                lead = (rest - rest[:, cell, None]).min(axis=0) - 1e-15 * (d + 4) * sizes
                leads[cell] = np.minimum(leads[cell], lead)
        apart = cdist(self.points, self.points)
        return np.where((apart > 0) & ~np.isnan(leads / apart), leads / (2 * apart), -np.inf)


class Clusters(NamedTuple):
    """The clusters of some rows."""

    labels: Array  #: Each row's cluster.
    squared_gaps: Array  #: No two rows of these clusters are nearer.
    centres: _Centres
    owners: Array  #: Each cell's cluster.
    margins: Array
    squared_radius: float  #: The furthest that a row is from its centre.

    @np.errstate(all="ignore")
    def place(self, X: Array, rows: Array) -> tuple[Array, Array]:
        """Label other rows, and return the squared gaps from their clusters to these.

        Those outside every cell would spoil its margins. They get a last cluster, with no gaps.
        """
        cells, squares = self.centres.nearest(X, rows)
        inside, count = squares <= 1.5 * self.squared_radius, len(self.squared_gaps)
        margins = self.centres.margins(X, rows[inside], cells[inside])
        gaps = _by_cluster(_squared_gaps(margins, self.margins), self.owners)
        return np.where(inside, self.owners[cells], count), np.vstack([gaps, np.zeros(count)])


def _squared_gaps(margins: Array, others: Array) -> Array:
    return np.asarray(np.fmax(margins + others.T, 0.0) ** 2)


def _by_cluster(gaps: Array, owners: Array) -> Array:
    least = np.full((owners.max() + 1,) * 2, np.inf)
    np.minimum.at(least, (owners[:, None], owners), gaps)
    return least


def _spread_out(sample: Array, squared_radius: float, most: int) -> tuple[Array, float]:
    """Pick rows, each the furthest from those before. Return them, and the radius covered."""
    picked, squares = [0], np.full(len(sample), np.inf)
    while True:
        squares = np.fmin(squares, cdist(sample[picked[-1:]], sample, "sqeuclidean")[0])
        if squares.max() <= squared_radius or len(picked) == most:
            return sample[picked], max(squared_radius, squares.max())
        picked.append(int(squares.argmax()))


def _cover(X: Array, squared_radius: float) -> Array:
    """Give each row a cell. The radius grows if half the cells would not cover a sample."""
    cells, left, count = np.zeros(len(X), np.intp), np.arange(len(X)), 0
    most, random = min(_MOST_CELLS, len(X) // _ROWS_PER_CELL), np.random.default_rng(0)
    while len(left) and (room := (most - count) // 2):
        sample = X[random.choice(left, min(_SAMPLE, len(left)), replace=False)]
        points, squared_radius = _spread_out(sample, squared_radius, room)
        nearest, squares = _Centres(points).nearest(X, left)
        cells[left], left, count = (
            count + nearest,
            left[squares > squared_radius],
            count + len(points),
        )
    return cells


@np.errstate(all="ignore")
def find_clusters(X: Array, gamma: float) -> Clusters | None:
    """Return the clusters that a Gaussian kernel hardly connects, if there are any."""
    from scipy.sparse.csgraph import connected_components  # Few fits need it.

    squared_radius, squared_gap = TYPICAL_EXPONENT / gamma, SEPARATION / gamma
    every, cells = np.arange(len(X)), np.unique(_cover(X, squared_radius), return_inverse=True)[1]
    # The planes between the cells' means leave wider margins than those between their first rows.
    centres = _Centres(sparse.csr_array((1 / np.bincount(cells)[cells], (cells, every))) @ X)
    cells, squares = centres.nearest(X, every)
    margins = centres.margins(X, every, cells)
    gaps = _squared_gaps(margins, margins)
    owners = connected_components(gaps <= squared_gap, directed=False)[1].astype(np.int64)
    if np.bincount(labels := owners[cells]).max() > _LARGEST * len(X):
        return None
    radius = max(squared_radius, float(squares.max()))
    return Clusters(labels, _by_cluster(gaps, owners), centres, owners, margins, radius)
