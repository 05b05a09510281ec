"""Finds the rows that are near enough to matter to a weighted sum of the Gaussian kernel.

The *targets* are taken a box at a time. *Sources* whose box or cluster is over a *reach* away are
skipped: with weights of total size m, they add at most ``m * exp(-gamma * reach^2)``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._pairwise.boxes import MAX_DEPTH, BoxTree
from fastclf._pairwise.locality import FINISHING
from fastclf._pairwise.tile import HEIGHT

_TARGETS = 256  # The most in a box.
_FEW = 2 * HEIGHT  # Sources that are cheaper to take than to test.
_SAMPLED_BOXES = 64
_FETCHING = 600  # What a source costs a box before any value is computed, in multiply-adds.


class Roots(NamedTuple):
    """The first nodes of a tree. Each holds the rows that one group has in one cluster."""

    starts: Array  #: Each group's first root, and at the end their number.
    clusters: Array


class Sources(NamedTuple):
    """The rows that are summed over. A sum takes one group: a problem's rows, or a class's."""

    tree: BoxTree
    roots: Roots
    positions: Array  #: Theirs in the tree, ascending.
    rows: Array
    weights: Array  #: A line for each source, and a column for each sum.
    squared_gaps: Array  #: From each cluster of targets to each of sources.
    squared_reach: float


def squared_reach(gamma: float, mass: float, allowance: float) -> float:
    """Say from where on weights of this total size add less than the allowance."""
    if not (allowance > 0 and mass < math.inf):
        return math.inf
    return max(math.log(max(mass, allowance)) - math.log(allowance), 0.0) / gamma


@inline
def _first_from(positions: Array, begin: int, end: int, position: int) -> int:
    while begin < end:
        middle = (begin + end) >> 1
        begin, end = (middle + 1, end) if positions[middle] < position else (begin, middle)
    return begin


@inline
def _push(stack: Array, size: int, tree: BoxTree, node: int, positions: Array, ends: Any) -> int:
    """Stack a node with its share of a stretch of `positions`, if it has any."""
    begin = _first_from(positions, ends[0], ends[1], tree.begin[node])
    end = _first_from(positions, begin, ends[1], tree.end[node])
    stack[size, 0], stack[size, 1], stack[size, 2] = node, begin, end
    return size + (begin < end)


@inline
def _push_children(
    stack: Array, size: int, tree: BoxTree, node: int, positions: Array, ends: Any
) -> int:
    for child in range(tree.child[node] + 1, tree.child[node] - 1, -1):
        size = _push(stack, size, tree, child, positions, ends)
    return size


@jit
def _cut(tree: BoxTree, roots: Roots, positions: Array, out: Array) -> int:
    stack, count, group = np.empty((MAX_DEPTH + 2, 3), np.int64), 0, 0
    for root, cluster in enumerate(roots.clusters):
        group += root == roots.starts[group + 1]
        size = _push(stack, 0, tree, root, positions, (0, len(positions)))
        while size:
            size -= 1
            node, begin, end = stack[size, 0], stack[size, 1], stack[size, 2]
            if tree.child[node] and (end - begin > _TARGETS or tree.clumped[node]):
                size = _push_children(stack, size, tree, node, positions, (begin, end))
                continue
            for first in range(begin, end, _TARGETS):
                for k, item in enumerate((group, cluster, node, first, min(first + _TARGETS, end))):
                    out[count, k] = item
                count += 1
    return count


def target_boxes(tree: BoxTree, roots: Roots, positions: Array) -> Array:
    """Cut ascending positions into boxes: each a group, a cluster, a node, and a stretch's ends."""
    out = np.empty((len(tree.child) + len(positions) // _TARGETS, 5), np.int64)
    return out[: _cut(tree, roots, positions, out)]


@inline
def _squared_gaps(tree: BoxTree, node: int, low: Array, high: Array) -> tuple[float, float]:
    """Return how far from a box the nearest point of a node's is, and the furthest."""
    d, least = len(low), simd.full(low, 0.0)
    most = least
    for j in range(0, d, simd.width(low)):
        a, b = simd.load(tree.low, node * d + j, d - j), simd.load(tree.high, node * d + j, d - j)
        bottom, top = simd.load(low, j, d - j), simd.load(high, j, d - j)
        near = simd.maximum(simd.maximum(a - top, bottom - b), 0.0)
        far = simd.maximum(simd.maximum(b - top, bottom - a), 0.0)
        least, most = simd.fma(near, near, least), simd.fma(far, far, most)
    return simd.total(least), simd.total(most)


@subroutine
def sources_near(sources: Sources, group: int, cluster: int, low: Array, high: Array) -> Array:
    """List the sources in a group that may be within reach of a box in a cluster."""
    tree, roots, positions, _, _, gaps, reach = sources
    stack, size = np.empty((MAX_DEPTH + 2 + gaps.shape[1], 3), np.int64), 0
    near, count = np.empty(len(positions), np.int32), 0
    for root in range(roots.starts[group], roots.starts[group + 1]):
        if gaps[cluster, roots.clusters[root]] <= reach:
            size = _push(stack, size, tree, root, positions, (0, len(positions)))
    while size:
        size -= 1
        node, begin, end = stack[size, 0], stack[size, 1], stack[size, 2]
        least, most = _squared_gaps(tree, node, low, high)
        if least > reach:
            continue
        if tree.child[node] and most > reach and (end - begin > _FEW or tree.clumped[node]):
            size = _push_children(stack, size, tree, node, positions, (begin, end))
            continue
        for source in range(begin, end):
            near[count], count = source, count + 1
    return near[:count]


@jit
def _count_near(sources: Sources, boxes: Array, low: Array, high: Array, out: Array) -> None:
    for i in range(len(boxes)):
        out[i] = len(sources_near(sources, boxes[i, 0], boxes[i, 1], low[i], high[i]))


def share_of_work(sources: Sources, tree: BoxTree, boxes: Array) -> float:
    """Estimate the time of the sums for some target boxes, against that of the plain sums."""
    boxes = boxes[:: 1 + len(boxes) // _SAMPLED_BOXES].copy()
    groups, _, nodes, begin, end = boxes.T
    low, high, near = tree.low[nodes], tree.high[nodes], np.empty(len(nodes))
    _count_near(sources, boxes, low, high, near)
    firsts = sources.positions.searchsorted(sources.tree.begin[sources.roots.starts[:-1]])
    everything = np.diff(firsts, append=len(sources.positions))[groups]
    extra = FINISHING + sources.weights.shape[1] - 1
    lanes = (end - begin + simd.MAX_WIDTH // 2) * ((low < high).sum(axis=1) + extra)
    return float(near @ (lanes + _FETCHING) / (everything @ (end - begin) * (low.shape[1] + extra)))
