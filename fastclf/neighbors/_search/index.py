"""Builds packed panels and the k-d tree over them, and drives a search through both."""

import numpy as np

from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._core.threads.limits import thread_count
from fastclf._pairwise.tile import HEIGHT
from fastclf.neighbors._search.embedding import Embedding
from fastclf.neighbors._search.loops.build_index import (
    box_leaves,
    box_parents,
    pack_panels,
    split_nodes,
)
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, Panels, ScanState, Screen
from fastclf.neighbors._search.loops.distance import COSINE, EUCLIDEAN, MINKOWSKI
from fastclf.neighbors._search.loops.heap import Heaps
from fastclf.neighbors._search.loops.row_screen import SLOTS, screen_rows
from fastclf.neighbors._search.loops.traversal import (
    MAX_DEPTH,
    QUERY_BLOCK,
    KdTree,
    find_homes,
    walk,
)

_LONGEST_TASK = 5e8  # Nanoseconds, if no box prunes anything.
_EXPANDED_FOR_RADII, _BLUR = 8, 2e-4  # Features, and the loss as a share of a squared radius.
_CACHED = 1 << 19  # Numbers in panels that a core's cache may hold from one task to the next.


def pack_cells(
    embedding: Embedding, points: EmbeddedRows, order: Array, edges: Array
) -> tuple[Panels, Array]:
    """Pack each range of `order` into whole panels. Also return the ranges' edges, in slots."""
    dtype, depth = points.embedded.dtype, points.embedded.shape[1]
    width = VECTOR_BYTES // dtype.itemsize
    counts = -(-np.diff(edges) // width)
    slots = np.concatenate([[0], counts.cumsum()]) * width
    spans = np.empty((counts.sum(), 2), np.int64)
    spans[:, 0] = np.repeat(edges[:-1] - slots[:-1], counts) + np.arange(0, slots[-1], width)
    spans[:, 1] = np.repeat(edges[1:], counts)
    n = int(slots[-1])
    values, norms, twins = aligned(n * depth, dtype), aligned(n, dtype), aligned(n, dtype)
    panels = Panels(points.X, values, norms, np.empty(n, np.int64), twins)
    tasks, cost = -(-len(spans) // 8), n * (depth + 5.0)
    pack_panels(tasks, points, embedding.centring, order, spans, panels, cost=cost)
    return panels, slots


def partition(embedded: Array, n: int, leaf_size: int) -> tuple[Array, Array, Array, Array]:
    """Split the rows level by level. Return their order, and the nodes with their children."""
    order, spare = np.arange(n), np.empty(n, np.int64)
    level, total = np.array([[0, n, 0, 0]]), 1
    levels: list[tuple[Array, Array, Array]] = []
    while len(level):
        large = np.flatnonzero(level[:, 1] - level[:, 0] > leaf_size)
        large = large if len(levels) < MAX_DEPTH else large[:0]
        parents, found = level[large], np.empty(len(large))
        split_nodes(len(large), embedded, order, spare, parents, found, cost=3.0 * n)
        left, cuts = np.zeros(len(level), np.int64), np.zeros(len(level))
        level[large], cuts[large], left[large] = parents, found, total + 2 * np.arange(len(large))
        levels.append((level, left, cuts))
        level = parents[:, [0, 2, 2, 3, 2, 1, 2, 3]].reshape(-1, 4)
        total += len(level)
    nodes, left, cuts = (np.concatenate(part) for part in zip(*levels, strict=True))
    return order, nodes, left, cuts


def _build_tree(embedding: Embedding, X: Array, leaf_size: int) -> tuple[Panels, KdTree]:
    """Pack rows in the order of a k-d partition, and put a box round each of its nodes."""
    n, depth = len(X), embedding.depth
    points = embedding(X) if n > leaf_size else embedding.for_packing(X)
    order, nodes, left, cuts = partition(points.embedded, n, leaf_size)
    if embedding.only_moves and points.embedded.nbytes >= X.nbytes:
        points = embedding.for_packing(X)  # Beside the panels, they would double the memory.
    edges = np.append(np.sort(nodes[left == 0, 0]), n)
    panels, slots = pack_cells(embedding, points, order, edges)
    starts, stops = (slots[np.searchsorted(edges, nodes[:, side])] for side in (0, 1))
    boxes = np.zeros((len(nodes), 2, depth), points.embedded.dtype)
    tree = KdTree(left, nodes[:, 3].copy(), cuts, nodes[:, 1] - nodes[:, 0], starts, stops, boxes)
    if len(nodes) > 1:
        box_leaves(len(nodes), panels.values, tree, cost=0.3 * n * depth)
        box_parents(left, boxes)
    return panels, tree


def _unpacked(X: Array) -> tuple[Panels, KdTree]:
    """Give the rows slots in their own order, in one leaf, and leave their values to be packed."""
    (n, d), width, nothing = X.shape, VECTOR_BYTES // 4, np.empty(0, np.float32)
    slots = np.arange(n + -n % width)
    twins = np.where(slots < n, slots % width, -1).astype(np.float32)
    zero, box = np.zeros(1, np.int64), np.zeros((1, 2, d), np.float32)
    tree = KdTree(zero, zero, np.zeros(1), zero + n, zero, zero + len(slots), box)
    return Panels(X, nothing, nothing, np.minimum(slots, n - 1), twins), tree


def choose_leaf_size(n_rows: int, depth: int) -> int:
    """Return the rows in a leaf. Boxes are cheap even where they fail, unless rows are long."""
    # Testing a box is about the work of one panel, so with 8 panels or more in a leaf, a tree that
    # prunes nothing adds little to a scan. A path cuts only log2(n) features, too few of long rows.
    if n_rows < 1024 or depth > 128:
        return n_rows
    return 128 if depth <= 64 else 256


def scan_cost(search: ScanState, n_rows: float) -> float:
    """Guess the nanoseconds that every query takes to scan some rows. It only sizes tasks."""
    n_queries, depth = search.queries.embedded.shape
    step = (
        0.01 if search.metric.kind <= COSINE else 0.4 if search.metric.kind == MINKOWSKI else 0.03
    )
    return n_queries * n_rows * (depth + 4) * step + 100.0 * len(search.heaps.rows)


def query_block_size(n_queries: int, most: int, cost: float) -> int:
    """Return whole tiles of queries for a task: few enough to share out, and to end soon."""
    if n_queries <= HEIGHT:  # Asking for the threads would be a good part of one query's time.
        return HEIGHT
    tasks = 2 * max(2, thread_count()) + int(cost / _LONGEST_TASK)
    return min(most, HEIGHT * -(-n_queries // (tasks * HEIGHT)))


def _search_tree(search: ScanState, tree: KdTree) -> None:
    """Fill the heaps of a search."""
    n_queries = len(search.alarms)
    homes = find_homes(tree, search.queries.embedded, search.heaps.wanted())
    cost = scan_cost(search, tree.sizes[0])
    order, size = np.argsort(tree.starts[homes]), query_block_size(n_queries, QUERY_BLOCK, cost)
    walk(-(-n_queries // size), search, tree, homes, order, size, cost=cost)


class KdIndex:
    """Training rows in one embedding.

    With a `leaf_size` of 0 nothing is built, and each search packs the rows as it meets them. That
    needs long rows, and a Euclidean embedding in float32 that only moves them.
    """

    def __init__(self, embedding: Embedding, X: Array, leaf_size: int, patience: int) -> None:
        self._embedding, self._screen = embedding, embedding.screen(patience)
        self._panels, self._tree = (
            _build_tree(embedding, X, leaf_size) if leaf_size else _unpacked(X)
        )

    def _divides_rows(self, n_queries: int) -> bool:
        """Say whether to screen all the rows first, which adds up to a quarter to the index."""
        size, embedding = len(self._panels.values), self._embedding
        plain = embedding.metric.kind <= COSINE and self._screen.shrink > 0
        unpruned = plain and len(self._tree.left) == 1 and size > _CACHED
        return size == 0 or (unpruned and 4 * n_queries <= embedding.depth)

    def _screened_first(self, search: ScanState) -> ScanState:
        """Return the search with the tile's values in place of the panels'."""
        screen, panels, n_slots = search.screen, search.panels, len(search.panels.rows)
        values, centring = (
            np.empty(len(search.alarms) * n_slots, np.float32),
            self._embedding.centring,
        )
        tasks, cost = -(-n_slots // SLOTS), scan_cost(search, n_slots) + 0.5 * panels.X.size
        screen_rows(tasks, panels, centring, search.queries, screen.shrink, values, cost=cost)
        return search._replace(
            screen=screen._replace(done=True), panels=panels._replace(values=values)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _screen_for_radii(self, queries: EmbeddedRows, radii: Array) -> Screen:
        """Take dot products of short rows too, if what they lose is small beside the radii."""
        screen = self._embedding.screen(self._screen.patience, _EXPANDED_FOR_RADII)
        least = radii.min() * screen.scale
        square = least * (least if self._embedding.metric.kind == EUCLIDEAN else screen.scale)
        lost = (1 - screen.shrink) * queries.norms.mean(dtype=np.float64)
        return screen if lost < _BLUR * square else self._screen

    def fill(self, Q: Array, heaps: Heaps, shortlist: bool = False) -> Array:
        """Search, and return the queries that were abandoned because the screen was too coarse.

        With `shortlist`, the heaps must be empty. Rows are ranked on the screen, and only those
        that remain on top are measured. A query is abandoned if a near tie outruns its list.
        """
        embedding, screen, alarms = self._embedding, self._screen, np.zeros(len(Q), np.int64)
        queries = embedding(Q)
        if shortlist:
            screen = screen._replace(ranked=heaps.wanted(), patience=0)
        elif len(heaps.counts) > QUERY_BLOCK and embedding.metric.kind <= COSINE:
            screen = self._screen_for_radii(queries, heaps.distances[heaps.starts[:-1]])
        search = ScanState(embedding.metric, screen, self._panels, queries, heaps, alarms)
        if self._divides_rows(len(Q)):
            search = self._screened_first(search)
        _search_tree(search, self._tree)
        return search.abandoned()
