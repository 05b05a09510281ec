"""The training rows as chunks, which are checked and counted where they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_weights, encode_labels, normalise
from fastclf.distributed._cluster.blocks import bundles, check_table
from fastclf.distributed._cluster.labels import unite
from fastclf.distributed._cluster.tasks import compute, memory_limits, persist, shared, task

_SHARE_KEPT = 0.25  # Of the workers' memory. Dask starts to spill to disk at 0.6.


class Chunk(NamedTuple):
    """Checked rows, of which there may be none."""

    X: Matrix
    y: Array
    weights: Array


def n_bytes(X: Matrix) -> int:
    """Return the size of some rows, each with a target, a weight and a number."""
    values = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    return int(values + 24 * X.shape[0])


def _checked_column(values: Any, name: str) -> Array:
    column = column_or_1d(np.asarray(values), input_name=name) if len(values) else np.empty(0)
    if column.dtype.kind == "f":
        assert_all_finite(column, input_name=name)
    return column


def _checked_rows(X: Any, accepts_sparse: bool) -> Matrix:
    if not X.shape[0]:
        return np.empty(X.shape)
    options = {"accept_sparse": accepts_sparse and "csr", "order": "C", "input_name": "X"}
    try:
        return normalise(check_array(X, dtype=np.float64, **options))
    except (TypeError, ValueError) as error:
        kinds = getattr(X, "dtypes", {})
        if names := [name for name, kind in kinds.items() if kind.kind not in "biuf"]:
            message = f"{error}. These columns are not numbers: {names}. Encode or drop them."
            raise ValueError(message) from None
        raise


def _check(number: int, accepts_sparse: bool, bundle: tuple[Any, Any, Any]) -> Chunk:
    X, y, weights = bundle
    try:
        check_consistent_length(X, y, weights)
        X, n = _checked_rows(X, accepts_sparse), X.shape[0]
        y = np.empty(0) if y is None else _checked_column(y, "y")
        if weights is None:
            return Chunk(X, y, np.broadcast_to(1.0, n))
        weights = _checked_column(weights, "sample_weight").astype(np.float64)
        return Chunk(X, y, check_weights(weights, n) if weights.any() else frozen(weights))
    except ValueError as error:
        raise ValueError(f"In chunk {number}: {error}") from None


class _ChunkTotals(NamedTuple):
    n_rows: int
    n_bytes: int
    classes: Array
    masses: Array
    summary: Any


def _count(chunk: Chunk, labelled: bool, summarise: Callable[[Chunk], Any] | None) -> _ChunkTotals:
    classes, masses = np.empty(0), np.array([chunk.weights.sum()])
    if labelled and len(chunk.y):
        classes, codes = encode_labels(chunk.y)
        masses = np.bincount(codes, chunk.weights)
    summary = summarise(chunk) if summarise and chunk.weights.any() else None
    return _ChunkTotals(chunk.X.shape[0], n_bytes(chunk.X), classes, masses, summary)


class RowTotals(NamedTuple):
    """What the client knows of the rows."""

    offsets: Array  #: The number of each chunk's first row, then the number of rows.
    n_bytes: int
    classes: Array
    masses: Array  #: The total weight of each class.
    summaries: list[Any]  #: What `summarise` returned, for each chunk that has weight.


class ChunkedRows:
    """The training rows, as delayed chunks. Only what tasks make of them reaches the client."""

    def __init__(self, X: Any, y: Any, weights: Any, accepts_sparse: bool) -> None:
        check_table(X)
        self.n_features = X.shape[1]
        parts = bundles(X, y=y, sample_weight=weights)
        self.chunks = [task(_check, i, accepts_sparse, part) for i, part in enumerate(parts)]

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """Delay ``function(chunk, *args)`` for each chunk."""
        args = tuple(map(shared, args))
        return [task(function, chunk, *args) for chunk in self.chunks]

    def count(
        self, labelled: bool = True, summarise: Callable[[Chunk], Any] | None = None
    ) -> RowTotals:
        """Count the rows, weigh the classes and summarise each chunk, in one pass."""
        counts = compute(self.map(_count, labelled, summarise))
        offsets = np.cumsum([0, *(count.n_rows for count in counts)])
        if not offsets[-1]:
            raise ValueError("X has no rows.")
        if not any(count.masses.any() for count in counts):
            raise ValueError("Every sample weight is zero. At least one must be positive.")
        classes = unite([count.classes for count in counts]) if labelled else np.empty(0)
        masses = np.zeros(len(classes))
        for count in counts:
            if len(count.classes):
                masses[np.searchsorted(classes, count.classes)] += count.masses
        summaries = [count.summary for count in counts if count.summary is not None]
        return RowTotals(
            offsets, sum(count.n_bytes for count in counts), classes, masses, summaries
        )

    def prepare(self, totals: RowTotals, function: Callable[..., Any], *args: Any) -> None:
        """Pass each chunk through a function, ready for many passes.

        The results stay in memory if they fit with ease. Otherwise each pass reads the source.
        """
        args = tuple(map(shared, args))
        pairs = zip(self.chunks, totals.offsets.tolist(), strict=False)
        self.chunks = [task(function, chunk, first, *args) for chunk, first in pairs]
        if totals.n_bytes < _SHARE_KEPT * sum(memory_limits()):
            self.chunks = persist(self.chunks)
