"""Maps rows to the space in which they are screened, and bounds the rounding on the way."""

import math
from typing import Any

import numpy as np
from scipy import linalg

from fastclf._core import simd
from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array, frozen
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._linalg.blas import serial_blas
from fastclf.neighbors._search.loops.build_index import (
    BLOCK,
    CHUNK,
    Centring,
    move_rows,
    project_rows,
)
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, Screen
from fastclf.neighbors._search.loops.distance import (
    CENTRED,
    COSINE,
    HAMMING,
    MINKOWSKI,
    SQEUCLIDEAN,
    Metric,
)
from fastclf.neighbors._search.metrics import unit_rows

_BATCH = 1 << 18  # Numbers that NumPy transforms at a time.
# A dot product takes one operation for each feature, where a squared difference takes two. From
# here on, that repays adding the norms, and the wider allowance for rounding.
EXPANSION_DEPTH = 64
# The basis is shortened by this share, so that what is left of a row is never tiny: the square
# root would magnify the rounding error of its length.
_LEFT_OVER = 1 / 256
_BASIS_SAMPLE, _PROBES = 2048, 64
_MAX_SURVIVORS = 0.04  # Of a sample. Among all rows the nearest is nearer, and far fewer survive.


def _evenly_spaced(X: Array, count: int) -> Array:
    return X[:: max(1, len(X) // count)][:count]


def as_panels(rows: Array) -> Array:
    """Pack a few float32 rows for the tile, and fill the last panel with zeros."""
    width = VECTOR_BYTES // 4
    padded = np.zeros((-(-len(rows) // width), width, rows.shape[1]), np.float32)
    padded.reshape(-1, rows.shape[1])[: len(rows)] = rows
    panels = aligned(padded.size, np.float32)
    panels.reshape(len(padded), rows.shape[1], width)[:] = padded.transpose(0, 2, 1)
    return panels


def _median(X: Array) -> Array:
    return np.asarray(np.sort(X, axis=0)[len(X) // 2])


class Embedding:
    """Centres and scales rows, after reducing their metric to a plain norm."""

    def __init__(self, metric: Metric, X: Array, dtype: Any = np.float32) -> None:
        self.metric, self.dtype, self.depth = metric, np.dtype(dtype), X.shape[1]
        # Medians, because one wild row must not cost all the others their precision.
        sample = frozen(_evenly_spaced(X, min(63, 5 + 16384 // self.depth)))
        if own_mean := metric.p == CENTRED:
            sample = sample - sample.mean(axis=1, keepdims=True)
        sample = unit_rows(sample) if metric.kind == COSINE else sample
        self._origin = centre = _median(sample)
        if len(
            metric.factor
        ):  # Its rounding is relative to the origin, which must stay the centre.
            sample, centre = self._flatten(sample), np.zeros(self.depth)
        with np.errstate(over="ignore"):
            sizes = np.sort(abs(sample - centre).max(axis=1))
        sizes = sizes[sizes > 0]
        exponent = math.frexp(sizes[len(sizes) // 2])[1] if len(sizes) else 0
        scale = 2.0 ** -min(max(exponent, -1000), 1000)
        self.centring = Centring(frozen(centre), scale, metric.kind == COSINE, own_mean)
        self.basis = np.empty((0, self.depth), np.float32)  #: A projection's axes, one in each row.
        self.axes = self.basis.ravel()  #: The same, packed for the tile.

    def _flatten(self, X: Array) -> Array:
        moved, factor = X - self._origin, self.metric.factor
        return frozen(moved * factor if len(factor) == 1 else moved @ factor.T)

    def __call__(self, X: Array) -> EmbeddedRows:
        """Embed rows."""
        X, (n, d), transformed = frozen(X, X.dtype), X.shape, len(self.metric.factor) > 0
        embedded, norms = np.empty((n, self.depth), self.dtype), np.empty(n, self.dtype)
        step = 1 + _BATCH // d if transformed else n
        for first in range(0, n, step):
            rows = self._flatten(X[first : first + step]) if transformed else X
            out = embedded[first : first + step], norms[first : first + step]
            tasks = -(-len(rows) // CHUNK)
            if self.projected:
                project_rows(tasks, rows, self.centring, self.axes, *out, cost=2.0 * rows.size)
            else:
                move_rows(tasks, rows, self.centring, *out, cost=rows.size)
        return EmbeddedRows(X, embedded, norms)

    @property
    def projected(self) -> bool:
        """Whether embedded distances are only lower bounds."""
        return len(self.basis) > 0

    @property
    def only_moves(self) -> bool:
        """Whether `centring` is all that there is to it."""
        return not (self.projected or len(self.metric.factor))

    def for_packing(self, X: Array) -> EmbeddedRows:
        """Embed rows, unless `pack_panels` can do so on the way."""
        if not self.only_moves:
            return self(X)
        return EmbeddedRows(X, np.empty((0, self.depth), self.dtype), np.empty(0, self.dtype))

    def use_basis(self, basis: Array) -> None:
        """Project on these axes, of which the last is zero and stands for the remainder."""
        self.basis, self.axes, self.depth = basis, as_panels(basis), len(basis)

    @serial_blas()
    def project(self, X: Array, depth: int) -> float:
        """Switch to `depth` - 1 principal components and the length of the remainder.

        Return the share of rows that this bound fails to reject, among rows that played no part
        in choosing the components. `depth` is a multiple of 32.
        """
        sample = self(_evenly_spaced(X, 2 * _BASIS_SAMPLE)[::2]).embedded
        unseen = _evenly_spaced(X, 2 * _BASIS_SAMPLE)[1::4]
        true = _squared_distances(self(unseen))
        basis, axes = np.zeros((depth, X.shape[1]), np.float32), _principal_axes(sample, depth - 1)
        basis[: axes.shape[1]] = axes.T * math.sqrt(1 - _LEFT_OVER)
        self.use_basis(basis)
        nearest = true.min(axis=1, keepdims=True)
        return float(np.mean(_squared_distances(self(unseen)) < nearest))

    def screen(self, patience: int, expanded_from: int = EXPANSION_DEPTH) -> Screen:
        """Return the allowances under which no true neighbour is rejected.

        Embedding moves a row x by at most ``error * |x|``. If x is within r of the query q, then
        ``|x| <= |q| + r``, so their embeddings are within ``(1 + error) * (r + 2 * error * |q|)``.
        That gives the slack and the growth, where `error` is doubled since |q| is rounded too.

        `unit` is two float32 roundings, and a sum of m terms loses at most m, hence `summing`.
        Expanded into dot products, a distance loses that share of ``|q|^2 + |x|^2``: the shrink.

        A projected coordinate sums `BLOCK` terms, then d / `BLOCK` such sums, and `depth` of these
        errors add in quadrature. The remainder is a root of at least ``_LEFT_OVER * |x|^2``, which
        magnifies them by at most ``1 / sqrt(_LEFT_OVER)``.

        Minkowski's terms are ``exp(p * log(gap))``. A float32's logarithm is under 100 in size, so
        it and the exponential each lose up to 200 units, and the first loss is raised to the p.
        """
        kind, p, _ = self.metric
        single, d = self.dtype == np.float32, len(self._origin)
        unit = 2.0**-23 if single else 1e-13  # The latter also covers `_flatten` and the distance.
        error = unit
        if self.projected:
            error *= (BLOCK + d / BLOCK + 4) * math.sqrt(self.depth / _LEFT_OVER) / 2
        summing = unit * (self.depth + 8)
        growth = (1 + 2 * error) ** 2 + summing
        if kind == MINKOWSKI:
            growth = (
                math.exp(min(p * 200 * unit, 50)) + summing + 200 * unit + 2 * error ** min(p, 1)
            )
        # The query's length is Euclidean, and a smaller p makes the same vector longer.
        stretch = 1.0 if kind == HAMMING else math.exp(min(max(1 / p - 0.5, 0) * math.log(d), 600))
        shrink = 1 - summing if single and self.depth >= expanded_from else 0.0
        floor = 1e-30 if single else 1e-280
        slack, tight = 2 * error * stretch, kind <= SQEUCLIDEAN and not self.projected
        return Screen(self.centring.scale, slack, growth, floor, shrink, patience, tight)


def _squared_distances(points: EmbeddedRows) -> Array:
    """Return the squared distances from a few of the points to all, but inf to themselves."""
    _, embedded, norms = points
    squares = norms[:_PROBES, None] + norms - 2 * embedded[:_PROBES] @ embedded.T
    np.fill_diagonal(squares, np.inf)
    return np.asarray(squares)


def _scores(sample: Array, mean: Array, axes: Array) -> Array:
    """Return ``(sample - mean) @ axes``, on all threads and with the same bits for any number."""
    (n, d), count = sample.shape, axes.shape[1]
    basis = np.zeros((simd.MAX_WIDTH * (1 + count // simd.MAX_WIDTH), d), np.float32)
    basis[:count], centring = axes.T, Centring(frozen(mean), 1.0, False, False)
    out, norms = np.empty((n, len(basis)), np.float32), np.empty(n, np.float32)
    rows, packed = frozen(sample, np.float32), as_panels(basis)
    project_rows(-(-n // CHUNK), rows, centring, packed, out, norms, cost=2.0 * rows.size)
    return out[:, :count]


def _principal_axes(sample: Array, count: int) -> Array:
    """Return orthonormal columns near the leading principal axes. Any would give a valid bound."""
    mean = sample.mean(axis=0)
    axes = (_evenly_spaced(sample, min(count, sample.shape[1])) - mean).T
    axes /= max(abs(axes).max(), 1e-30)
    for _ in range(2):  # The scores add up to zero, so the other factor need not be centred.
        product = sample.T @ _scores(sample, mean, axes)
        axes = linalg.lu(product, permute_l=True, check_finite=False)[0]
    axes = linalg.qr(axes.astype(np.float64), mode="economic", check_finite=False)[0]
    scores = _scores(sample, mean, axes)
    return np.asarray(axes @ np.linalg.eigh((scores.T @ scores).astype(np.float64))[1][:, ::-1])


def find_projection(metric: Metric, X: Array) -> Embedding | None:
    """Return a projection if the rows are long and a sample shows that its bound is sharp."""
    # At most a quarter of the features are kept, so a scan does at most a quarter of the work. The
    # rows must fill the samples. "projection" in `neighbors.generated.Paths` times the result.
    n, d = X.shape
    if metric.kind <= COSINE and d >= 128 and n >= 2 * _BASIS_SAMPLE:
        embedding = Embedding(metric, X)
        if embedding.project(X, 128 if d >= 512 else 64 if d >= 256 else 32) < _MAX_SURVIVORS:
            return embedding
    return None
