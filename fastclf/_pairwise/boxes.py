"""A k-d partition of dense rows, with a bounding box for each node.

A column whose values form two clumps, as a one-hot column's do, is split first: that leaves a gap
between the children, and often makes the column constant in both.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel

#: The most levels in a tree. Only rows that are peeled off a few at a time get so far.
MAX_DEPTH = 96
_LEAF = 64
_AT_ONCE = 32  # Rows that are read side by side, so that their cache misses overlap.
_ROWS_PER_NODE = 16  # Small nodes are split only while the tree stays this small.
_CLUMPED = 0.9  # Of the most variance that a column's range and mean allow.


class BoxTree(NamedTuple):
    """Trees over stretches of a list of rows. Their roots are the first nodes."""

    begin: Array  #: Each node holds the positions from here up to `end`.
    end: Array
    child: Array  #: The first child, which the second follows; 0 for a leaf.
    clumped: Array  #: Whether the children are two clumps.
    low: Array
    high: Array

    def renumber(self, old: Array) -> "BoxTree":
        """Serve another list, whose items stand at the ascending positions `old` in this one."""
        return self._replace(begin=old.searchsorted(self.begin), end=old.searchsorted(self.end))


@inline
def _measure(X: Array, rows: Array, members: Array, low: Array, high: Array, sums: Array) -> None:
    """Narrow the parent's box to some rows. Put the columns' means in `sums`, then variances."""
    d, size, first = X.shape[1], len(sums) // 4, rows[members[0]] * X.shape[1]
    for j in range(0, d, simd.width(X)):
        origin = simd.load(X, first + j, d - j)
        for k in range(4):
            simd.store(sums, k * size + j, origin if k > 1 else simd.full(X, 0.0))
    for top in range(0, len(members), _AT_ONCE):
        for j in range(0, d, simd.width(X)):
            if not simd.bits(simd.load(low, j, d - j) < simd.load(high, j, d - j)):
                continue
            origin = simd.load(X, first + j, d - j)
            total, squares = simd.load(sums, j), simd.load(sums, size + j)
            least, most = simd.load(sums, 2 * size + j), simd.load(sums, 3 * size + j)
            for t in range(top, min(top + _AT_ONCE, len(members))):
                x = simd.load(X, simd.item(rows, simd.item(members, t)) * d + j, d - j)
                total, squares = total + (x - origin), simd.fma(x - origin, x - origin, squares)
                least, most = simd.minimum(x, least), simd.maximum(x, most)
            simd.store(sums, j, total)
            simd.store(sums, size + j, squares)
            simd.store(sums, 2 * size + j, least)
            simd.store(sums, 3 * size + j, most)
    for j in range(d):
        low[j], high[j], mean = sums[2 * size + j], sums[3 * size + j], sums[j] / len(members)
        sums[j] = simd.item(X, first + j) + mean
        sums[size + j] = sums[size + j] / len(members) - mean * mean


@inline
def _choose_cut(low: Array, high: Array, means: Array, variances: Array) -> tuple[int, float, bool]:
    """Take the most even of the wide columns with two clumps, or else that of most variance."""
    widest, clumped, evenness = 0, -1, 0.0
    for j in range(len(low)):
        widest = j if variances[j] > variances[widest] else widest
    for j in range(len(low)):
        squared, most = (high[j] - low[j]) ** 2, (means[j] - low[j]) * (high[j] - means[j])
        wide = squared > variances[widest]
        if wide and variances[j] > _CLUMPED * most and variances[j] > evenness * squared:
            clumped, evenness = j, variances[j] / squared
    if clumped < 0:
        return widest, means[widest], False
    return clumped, low[clumped] / 2 + high[clumped] / 2, True


@parallel
def _split(
    node: int, X: Array, rows: Array, order: Array, level: BoxTree, squared_gap: float, last: bool
) -> None:
    """Find a node's box, and partition it stably. `child` gets its first child's size, or 0."""
    members, size = order[level.begin[node] : level.end[node]], simd.padded(X.shape[1])
    low, high, sums = level.low[node], level.high[node], simd.scratch(4 * size, X)
    _measure(X, rows, members, low, high, sums)
    column, cut, clumped = _choose_cut(low, high, sums, sums[size:])
    apart = clumped and (high[column] - low[column]) ** 2 > squared_gap
    if last or (len(members) <= _LEAF and not apart):
        return
    above, n_below, n_above = np.empty(len(members), np.int64), 0, 0
    for t in range(len(members)):
        member = members[t]
        below = X[rows[member], column] <= cut
        members[n_below] = above[n_above] = member
        n_below, n_above = n_below + below, n_above + (not below)
    for t in range(n_above):
        members[n_below + t] = above[t]
    if n_below and n_above:
        level.child[node], level.clumped[node] = n_below, clumped


def build_tree(
    X: Array, rows: Array, starts: Array, squared_gap: float = np.inf
) -> tuple[BoxTree, Array]:
    """Partition each stretch of `rows`, none empty. Return the tree, and its order of positions.

    Even a few rows are split where they form two clumps that are over a gap apart.
    """
    order, levels, count = np.arange(len(rows)), list[BoxTree](), 0
    begin, end = starts[:-1].astype(np.int64), starts[1:].astype(np.int64)
    boxes = [np.full((len(begin), X.shape[1]), edge) for edge in (-np.inf, np.inf)]
    while n := len(begin):
        level = BoxTree(begin, end, np.zeros(n, np.int64), np.zeros(n, bool), *boxes)
        cost = float((end - begin).sum() * (10 + X.shape[1]))
        gap = squared_gap if count + 3 * n < len(rows) // _ROWS_PER_NODE else np.inf
        _split(n, X, rows, order, level, gap, len(levels) + 1 == MAX_DEPTH, cost=cost)
        levels.append(level)
        parents, count = level.child.nonzero()[0], count + n
        middle = begin[parents] + level.child[parents]
        level.child[parents] = count + 2 * np.arange(len(parents))
        boxes = [edges[parents.repeat(2)] for edges in boxes]
        begin = np.column_stack([begin[parents], middle]).ravel()
        end = np.column_stack([middle, end[parents]]).ravel()
    return BoxTree._make(map(np.concatenate, zip(*levels, strict=True))), order


def separate_nodes(tree: BoxTree, n_roots: int, squared_gap: float) -> Array:
    """Split the roots as long as that leaves such a gap. Return the nodes, in order of position."""
    nodes, found = np.arange(n_roots), []
    while len(nodes):
        a = tree.child[nodes]
        b = a + (a > 0)
        with np.errstate(over="ignore"):
            gaps = np.maximum(tree.low[a] - tree.high[b], tree.low[b] - tree.high[a]).clip(0)
            apart = (gaps * gaps).sum(axis=1) > squared_gap
        found.append(nodes[~apart])
        nodes = np.append(a[apart], b[apart])
    nodes = np.concatenate(found)
    return nodes[tree.begin[nodes].argsort()]
