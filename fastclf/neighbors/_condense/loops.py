"""The compiled loop of Hart's rule: a store of rows that grows while it is being searched."""

from typing import NamedTuple

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import HEIGHT
from fastclf.neighbors._search.loops.dense_scan import ScanState, new_query_block, scan
from fastclf.neighbors._search.loops.heap import VACANT

QUERY_BLOCK = 10 * HEIGHT


class KeptRows(NamedTuple):
    """The kept rows fill the search's panels from the front. Every row is also a query."""

    size: Array  #: One number: the slots in use.
    seen: Array  #: For each row, the slots that it has been compared with.
    kept: Array  #: A flag for each row.
    codes: Array


@inline
def _keep(search: ScanState, store: KeptRows, row: int) -> None:
    _, values, norms, rows, twins = search.panels
    _, embedded, squares = search.queries
    slot, depth, width = store.size[0], embedded.shape[1], simd.width(values)
    lane = slot % width
    for f in range(depth):
        values[(slot - lane) * depth + f * width + lane] = embedded[row, f]
    norms[slot], rows[slot], twins[slot] = squares[row], row, lane
    store.size[0] += 1
    store.kept[row] = True


@inline
def _is_wanted(search: ScanState, store: KeptRows, row: int) -> bool:
    """Say whether a row is misclassified, by anything other than an equal row."""
    nearest = search.heaps.rows[row]
    if nearest == VACANT:
        return True
    if store.kept[row]:  # By the cosine, a row of zeros is no nearer to itself than to any other.
        return False
    return bool(store.codes[nearest] != store.codes[row] and search.heaps.distances[row] > 0)


@parallel
def visit(task: int, search: ScanState, store: KeptRows, rows: Array, growing: bool) -> None:
    """Compare a block of rows with the kept rows that are new to them.

    If `growing`, there must be one task: it goes through the rows in order, keeps each that is
    wanted, and shows it to the rest before it judges them.
    """
    block = new_query_block(
        search, rows if growing else rows[task * QUERY_BLOCK : (task + 1) * QUERY_BLOCK]
    )
    queries, done = block.queries, 0
    while done < len(queries):
        size = start = store.size[0]
        count = min(HEIGHT if growing else QUERY_BLOCK, len(queries) - done)
        for i in range(count):
            block.active[i] = done + i
            start, store.seen[queries[done + i]] = min(start, store.seen[queries[done + i]]), size
        if start < size:
            scan(search, block, count, start - start % simd.width(block.spill), size)
        for _ in range(count):
            done += 1
            if growing and _is_wanted(search, store, queries[done - 1]):
                _keep(search, store, queries[done - 1])
                break
