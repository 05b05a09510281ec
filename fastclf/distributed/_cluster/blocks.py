"""Takes Dask collections apart into blocks of rows, and pairs those of X with their targets."""

import itertools
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.internals.dask import are_aligned
from fastclf.distributed._cluster.tasks import compute, task


def check_table(X: Any) -> None:
    if not dask.is_dask_collection(X) or not hasattr(X, "ndim"):
        raise TypeError(
            f"X must be a Dask array or DataFrame, but is a {type(X).__name__}. For rows in "
            "memory, call the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}.")


def blocks(X: Any) -> list[Any]:
    """Return a Dask array, DataFrame or Series as delayed blocks of whole rows."""
    if not isinstance(X, da.Array):
        return list(X.to_delayed())
    return list((X.rechunk({1: -1}) if X.npartitions > X.numblocks[0] else X).to_delayed().ravel())


def unmerged_blocks(X: Any) -> list[Any]:
    """Return as many blocks as X shows. Dask's optimiser merges those of narrow Parquet reads."""
    if isinstance(X, da.Array):
        return blocks(X)
    return list(X.simplify().to_delayed(optimize_graph=False))


def known_lengths(X: Any) -> tuple[int, ...] | None:
    """Return the number of rows in each block, if Dask knows without reading them."""
    return X.chunks[0] if isinstance(X, da.Array) and not np.isnan(X.shape[0]) else None


def _length(block: Any) -> int:
    return int(block.shape[0])


def _measured(X: Any) -> tuple[list[Any], Sequence[int]]:
    """Return the blocks and their lengths, which may take a pass."""
    parts = blocks(X)
    return parts, known_lengths(X) or tuple(compute([task(_length, part) for part in parts]))


def _splice(spans: Sequence[slice], *pieces: Any) -> Array:
    parts = [np.asarray(piece)[span] for piece, span in zip(pieces, spans, strict=True)]
    return np.concatenate(parts) if parts else np.empty(0)


def _cut(name: str, column: Any, wanted: Sequence[int]) -> list[Any]:
    """Return a column in blocks of the wanted lengths."""
    if column is None:
        return [None] * len(wanted)
    parts, lengths = _measured(column)
    if lengths == wanted:
        return parts
    if sum(lengths) != sum(wanted):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(wanted)} and {sum(lengths)}."
        )
    edges, result = np.cumsum([0, *lengths]), []
    for start, stop in itertools.pairwise(np.cumsum([0, *wanted])):
        used = np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start) & (np.diff(edges) > 0))
        spans = [slice(max(start - edges[i], 0), stop - edges[i]) for i in used]
        result.append(task(_splice, spans, *(parts[i] for i in used.tolist())))
    return result


def _as_column(name: str, column: Any) -> Any:
    if column is None:
        return None
    if not dask.is_dask_collection(column):
        column = da.from_array(np.asarray(column), chunks=-1, name=False)
    if column.ndim != 1 and column.shape[1:] != (1,):
        raise ValueError(f"{name} must be one column, but has {column.ndim} dimensions.")
    return column


def _from_one_table(*collections: Any) -> bool:
    arrays = any(isinstance(collection, da.Array) for collection in collections)
    return not arrays and are_aligned(*collections)


def _bundle(*parts: Any) -> tuple[Any, ...]:
    return parts


def bundles(X: Any, **columns: Any) -> list[Any]:
    """Return a delayed tuple for each block of X: the block, and the same rows of each column."""
    columns = {name: _as_column(name, column) for name, column in columns.items()}
    if _from_one_table(X, *(column for column in columns.values() if column is not None)):
        # Apart, each would read the files again, merge partitions in its own way, and repeat any
        # shuffle, which need not give the same order twice.
        return blocks(X.map_partitions(_bundle, *columns.values(), meta=X, enforce_metadata=False))
    if all(column is None for column in columns.values()):
        return [task(_bundle, block, *columns.values()) for block in blocks(X)]
    parts, lengths = _measured(X)
    cut = [_cut(name, column, lengths) for name, column in columns.items()]
    return [task(_bundle, *row) for row in zip(parts, *cut, strict=True)]
