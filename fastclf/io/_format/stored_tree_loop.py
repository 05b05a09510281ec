"""The compiled walk from the root of a decision tree to its leaves."""

import math
from typing import NamedTuple

from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel

LEAF = -1  # In place of a child.
CHUNK = 1024


class TreeNodes(NamedTuple):
    """The test at each node, and where it leads."""

    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array


@parallel
def descend(task: int, nodes: TreeNodes, X: Array, out: Array) -> None:
    """Write the node at which each row ends."""
    for row in range(task * CHUNK, min(len(X), (task + 1) * CHUNK)):
        node = 0
        while nodes.left[node] != LEAF:
            value = X[row, nodes.feature[node]]
            missing_left = math.isnan(value) and nodes.missing_left[node] != 0
            goes_left = value <= nodes.threshold[node] or missing_left
            node = nodes.left[node] if goes_left else nodes.right[node]
        out[row] = node
