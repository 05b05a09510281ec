"""Pairs the chunks of X with their targets, and checks them where they are."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_weights, encode_labels, normalise, weigh_labels
from fastclf.distributed._cluster import compute, memory_limits, persist, shared, task

_SHARE_KEPT = 0.25  # Of the workers' memory. Dask starts to spill to disk at 0.6.


class Chunk(NamedTuple):
    """Checked rows, of which there may be none."""

    X: Matrix
    y: Array
    weights: Array


def n_bytes(X: Matrix) -> int:
    return int(X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes)


def blocks(X: Any) -> list[Any]:
    """Return a Dask array or DataFrame as delayed blocks of whole rows."""
    if not dask.is_dask_collection(X) or not hasattr(X, "ndim"):
        raise TypeError(
            f"X must be a Dask array or DataFrame, but is a {type(X).__name__}. For rows in "
            "memory, call the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}.")
    if isinstance(X, da.Array):
        return list((X if X.numblocks[1] == 1 else X.rechunk({1: -1})).to_delayed().ravel())
    return list(X.to_delayed())


def known_lengths(X: Any) -> tuple[int, ...] | None:
    """Return the number of rows in each block, if Dask knows without reading them."""
    return X.chunks[0] if isinstance(X, da.Array) and not np.isnan(X.shape[0]) else None


def _length(block: Any) -> int:
    return int(block.shape[0])


def _join(spans: Sequence[slice], *pieces: Any) -> Array:
    parts = [np.asarray(piece)[span] for piece, span in zip(pieces, spans, strict=True)]
    return np.concatenate(parts) if parts else np.empty(0)


def _recut(parts: Sequence[Any], lengths: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    """Cut a column again, into blocks of the wanted lengths."""
    edges, result = np.cumsum([0, *lengths]), []
    for start, stop in itertools.pairwise(np.cumsum([0, *wanted])):
        used = np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start) & (np.diff(edges) > 0))
        spans = [slice(max(start - edges[i], 0), stop - edges[i]) for i in used]
        result.append(task(_join, spans, *(parts[i] for i in used.tolist())))
    return result


def _checked_targets(values: Any, name: str, n_rows: int) -> Array:
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows here, but {name} has {len(values)}. Partition them alike."
        )
    return column_or_1d(np.asarray(values), input_name=name) if n_rows else np.empty(0)


def _check(number: int, accepts_sparse: bool, X: Any, y: Any, weights: Any) -> Chunk:
    try:
        n, d = X.shape
        options = {"accept_sparse": accepts_sparse and "csr", "order": "C", "input_name": "X"}
        X = normalise(check_array(X, dtype=np.float64, **options)) if n else np.empty((0, d))
        y = np.empty(0) if y is None else _checked_targets(y, "y", n)
        if weights is None:
            return Chunk(X, y, np.broadcast_to(1.0, n))
        weights = _checked_targets(weights, "sample_weight", n).astype(np.float64)
        return Chunk(X, y, check_weights(weights, n) if weights.any() else frozen(weights))
    except ValueError as error:
        raise ValueError(f"In chunk {number}: {error}") from None


def unite(labels: Sequence[Array]) -> Array:
    """Return the sorted classes of several chunks."""
    labels = [part for part in labels if len(part)]
    if not labels:
        raise ValueError("X has no rows.")
    # NumPy would turn one chunk's numbers into text to match another's.
    mixed = len({part.dtype.kind in "US" for part in labels}) > 1
    return encode_labels(np.concatenate(labels, dtype=object if mixed else None))[0]


class _Count(NamedTuple):
    n_rows: int
    n_bytes: int
    classes: Array
    masses: Array
    note: Any


def _count(chunk: Chunk, labelled: bool, survey: Callable[[Chunk], Any] | None) -> _Count:
    classes, masses = np.empty(0), np.array([chunk.weights.sum()])
    if labelled and len(chunk.y):
        classes, codes = encode_labels(chunk.y)
        masses = np.bincount(codes, chunk.weights)
    note = survey(chunk) if survey and chunk.weights.any() else None
    return _Count(chunk.X.shape[0], n_bytes(chunk.X), classes, masses, note)


class Census(NamedTuple):
    offsets: Array  #: The number of each chunk's first row, then the number of rows.
    n_bytes: int
    classes: Array
    masses: Array  #: The total weight of each class.
    notes: list[Any]  #: What the survey found, for each chunk that has weight.


class Rows:
    """The training rows, as delayed chunks. Only what tasks make of them reaches the client."""

    def __init__(self, X: Any, y: Any, weights: Any, accepts_sparse: bool) -> None:
        self._blocks, self._known = blocks(X), known_lengths(X)
        self.n_features = X.shape[1]
        columns = self._blocks, self._aligned(y, "y"), self._aligned(weights, "sample_weight")
        self.chunks = [
            task(_check, number, accepts_sparse, *parts)
            for number, parts in enumerate(zip(*columns, strict=True))
        ]

    @functools.cached_property
    def _lengths(self) -> Sequence[int]:
        return self._known or compute([task(_length, block) for block in self._blocks])

    def _aligned(self, column: Any, name: str) -> list[Any]:
        """Return a column in blocks that match those of X."""
        if column is None:
            return [None] * len(self._blocks)
        if not dask.is_dask_collection(column):
            column = da.from_array(np.asarray(column), chunks=-1, name=False)
        if column.ndim != 1 and column.shape[1:] != (1,):
            raise ValueError(f"{name} must be one column, but has {column.ndim} dimensions.")
        delayed, known = column.to_delayed(), known_lengths(column)
        parts = list(delayed.ravel() if isinstance(column, da.Array) else delayed)
        if len(parts) == len(self._blocks) and (known is None or known == self._known):
            return parts
        lengths = known or compute([task(_length, part) for part in parts])
        if sum(lengths) != sum(self._lengths):
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: {sum(self._lengths)} and "
                f"{sum(lengths)}."
            )
        return _recut(parts, lengths, self._lengths)

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """Delay ``function(chunk, *args)`` for each chunk."""
        args = tuple(map(shared, args))
        return [task(function, chunk, *args) for chunk in self.chunks]

    def census(self, labelled: bool = True, survey: Callable[[Chunk], Any] | None = None) -> Census:
        """Count the rows, weigh the classes and survey each chunk, in one pass."""
        counts = compute(self.map(_count, labelled, survey))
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
        notes = [count.note for count in counts if count.note is not None]
        return Census(offsets, sum(count.n_bytes for count in counts), classes, masses, notes)

    def prepare(self, census: Census, function: Callable[..., Any], *args: Any) -> None:
        """Pass each chunk through a function, ready for many passes.

        The results stay in memory if they fit with ease. Otherwise each pass reads the source.
        """
        args = tuple(map(shared, args))
        pairs = zip(self.chunks, census.offsets.tolist(), strict=False)
        self.chunks = [task(function, chunk, first, *args) for chunk, first in pairs]
        if census.n_bytes < _SHARE_KEPT * sum(memory_limits()):
            self.chunks = persist(self.chunks)


class Weighing(NamedTuple):
    """The class weights, which depend on all the rows."""

    seen: Array  #: Every label that occurs.
    factors: Array  #: The weight of each of them. It is 0 for a class that counts as absent.

    @classmethod
    def of(cls, census: Census, class_weight: Any) -> "Weighing":
        labels = weigh_labels(census.classes, census.masses, class_weight)
        factors = np.zeros(len(census.classes))
        factors[np.searchsorted(census.classes, labels.classes)] = labels.class_weights
        return cls(census.classes, factors)

    @property
    def classes(self) -> Array:
        return self.seen[self.factors > 0]

    @property
    def class_weights(self) -> Array:
        return self.factors[self.factors > 0]

    def apply(self, chunk: Chunk) -> tuple[Array, Array]:
        """Return each row's position in `classes`, and its weight times that of its class."""
        places = places_among(self.seen, chunk.y)
        codes = np.maximum(np.cumsum(self.factors > 0) - 1, 0)[places]
        return codes, chunk.weights * self.factors[places]


def places_among(classes: Array, y: Array) -> Array:
    """Return each label's position among sorted classes that include it."""
    return np.searchsorted(classes, y) if len(y) else np.empty(0, np.intp)
