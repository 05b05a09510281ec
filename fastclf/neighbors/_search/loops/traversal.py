"""The ways to choose which rows a query meets: by boxes, or by a list of cells."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import pack
from fastclf.neighbors._search.loops.dense_scan import (
    QueryBlock,
    ScanState,
    accumulate,
    new_query_block,
    scan,
)
from fastclf.neighbors._search.loops.distance import COSINE
from fastclf.neighbors._search.loops.rerank import rerank

#: The most queries that go down the tree together: ten tiles, and a bit each in one integer.
QUERY_BLOCK = 60
MAX_DEPTH = 96
_CHUNK = 256


class KdTree(NamedTuple):
    """A k-d tree over the slots. With a single node, it stands for a full scan."""

    left: Array  #: The left child, which the right one follows; 0 for a leaf.
    features: Array
    cuts: Array
    sizes: Array
    starts: Array  #: The node's first slot.
    stops: Array
    boxes: Array  #: The least and the greatest value of each feature in each node.


@inline
def _side(tree: KdTree, node: int, embedded: Array, query: int) -> int:
    value = simd.item(embedded, query * embedded.shape[1] + simd.item(tree.features, node))
    return int(value > simd.item(tree.cuts, node))


@parallel
def _descend(task: int, tree: KdTree, embedded: Array, least: int, homes: Array) -> None:
    for query in range(task * _CHUNK, min(len(homes), (task + 1) * _CHUNK)):
        node = 0
        while tree.left[node]:
            child = tree.left[node] + _side(tree, node, embedded, query)
            if tree.sizes[child] < least:
                break
            node = child
        homes[query] = node


def find_homes(tree: KdTree, embedded: Array, least: int) -> Array:
    """Return the smallest node round each query that has at least `least` rows."""
    homes = np.zeros(len(embedded), np.int64)
    if len(tree.left) > 1:
        _descend(-(-len(homes) // _CHUNK), tree, embedded, least, homes, cost=50.0 * len(homes))
    return homes


@inline
def _within(
    search: ScanState, block: QueryBlock, lanes: Array, boxes: Array, node: int, ask: int
) -> int:
    """Return those bits of `ask` whose queries can have a neighbour in a node's box."""
    depth, width, near = boxes.shape[2], simd.width(lanes), 0
    for first in range(0, len(block.queries), width):
        if not (ask >> first) & ((1 << width) - 1):
            continue
        sums = simd.full(lanes, 0.0)
        for f in range(depth):
            column = simd.load(lanes, first * depth + f * width)
            low = simd.item(boxes, 2 * node * depth + f)
            high = simd.item(boxes, (2 * node + 1) * depth + f)
            gap = column - simd.minimum(simd.maximum(column, low), high)
            if search.metric.kind <= COSINE:
                sums = simd.fma(gap, gap, sums)
            else:
                sums = accumulate(search.metric, abs(gap), sums)
        near |= simd.bits(sums <= simd.load(block.limits, first)) << first
    return near & ask


@inline
def _transpose(embedded: Array, queries: Array, starts: Array, lanes: Array) -> None:
    depth, width = embedded.shape[1], simd.width(lanes)
    for first in range(0, len(queries), width):
        for i in range(width):
            starts[i] = queries[min(first + i, len(queries) - 1)] * depth
        pack(embedded, starts, depth, lanes, first * depth)


@inline
def _residents(homes: Array, queries: Array, node: int) -> int:
    members = 0
    for i in range(len(queries)):
        members |= (simd.item(homes, simd.item(queries, i)) == node) << i
    return members


@inline
def _activate(block: QueryBlock, members: int) -> int:
    count = simd.count_bits(members)
    for i in range(count):
        block.active[i] = simd.lowest_bit(members)
        members &= members - 1
    return int(count)


@parallel
def walk(task: int, search: ScanState, tree: KdTree, homes: Array, order: Array, size: int) -> None:
    """Search for `size` queries that lie close together.

    Each first scans its home, for a tight limit. Then they go down the tree as one, and a query
    drops out at a box that is beyond its limit.
    """
    queries, embedded = order[task * size : (task + 1) * size], search.queries.embedded
    block = new_query_block(search, queries)
    room = simd.padded(len(queries)) * embedded.shape[1] + simd.MAX_WIDTH**2
    lanes, stack = simd.scratch(room, block.spill), np.empty(2 * MAX_DEPTH + 4, np.int64)
    _transpose(embedded, queries, stack, lanes)
    unseeded = (1 << len(queries)) - 1
    stack[0], stack[1], top = 0, unseeded, 2
    while top:
        if unseeded:
            node = homes[queries[simd.lowest_bit(unseeded)]]
            members = _residents(homes, queries, node)
            unseeded &= ~members
        else:
            top -= 2
            node, members = stack[top], stack[top + 1]
            if (
                tree.starts[homes[queries[0]]]
                <= tree.starts[node]
                <= tree.starts[homes[queries[-1]]]
            ):
                members &= ~_residents(homes, queries, node)
            members = _within(search, block, lanes, tree.boxes, node, members)
            if not members:
                continue
            if tree.left[node]:
                side = _side(tree, node, embedded, queries[simd.lowest_bit(members)])
                stack[top], stack[top + 1] = tree.left[node] + 1 - side, members
                stack[top + 2], stack[top + 3] = tree.left[node] + side, members
                top += 4
                continue
        scan(search, block, _activate(block, members), tree.starts[node], tree.stops[node])
    rerank(search, block)


@subroutine
def scan_cells(search: ScanState, edges: Array, cells: Array, queries: Array) -> None:
    """Scan the cells that are listed for each of some queries, its first cell first."""
    size, n_cells = len(queries), len(edges) - 1
    block = new_query_block(search, queries)
    # Chain the visits to each cell, with the first choices in chains of their own.
    heads, links = np.empty(2 * n_cells, np.int64), np.empty(size * cells.shape[1], np.int64)
    for chain in range(len(heads)):
        heads[chain] = -1
    for rank in range(cells.shape[1]):
        for member in range(size):
            chain = cells[queries[member], rank] + n_cells * (rank > 0)
            links[rank * size + member], heads[chain] = heads[chain], rank * size + member
    for chain in range(len(heads)):
        visit, count, cell = heads[chain], 0, chain - n_cells * (chain >= n_cells)
        while visit >= 0:
            block.active[count] = visit % size
            visit, count = links[visit], count + 1
        if count:
            scan(search, block, count, edges[cell], edges[cell + 1])
    rerank(search, block)


@parallel
def probe(
    task: int, search: ScanState, edges: Array, cells: Array, order: Array, size: int
) -> None:
    """Do as `scan_cells`, for `size` queries at a time."""
    scan_cells(search, edges, cells, order[task * size : (task + 1) * size])
