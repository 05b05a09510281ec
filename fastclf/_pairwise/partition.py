"""Orders rows so that near ones stand together: by cluster where that helps, then in a k-d tree."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._pairwise.boxes import BoxTree, build_tree
from fastclf._pairwise.clusters import Clusters
from fastclf._pairwise.locality import SEPARATION, TYPICAL_EXPONENT
from fastclf._pairwise.nearby import Roots, Sources, share_of_work, target_boxes
from fastclf._pairwise.space import KernelSpace

_LOOSE = 2.0  # Boxes that keep so many times the pairs which are near may be missing clusters.
_WORTH_CLUSTERS = 0.8  # Of the work that boxes alone leave.


class Partition(NamedTuple):
    """Groups of rows, with a tree for each cluster that a group has rows in."""

    tree: BoxTree
    roots: Roots
    order: Array  #: Of the rows, within each group.
    clusters: Clusters | None = None

    @property
    def squared_gaps(self) -> Array:
        """The least squared distances between clusters."""
        return self.clusters.squared_gaps if self.clusters else np.zeros((1, 1))

    def share_of_work(self, squared_reach: float) -> float:
        """Estimate the time of each group's sums over itself, against that of the plain sums."""
        every, weights = np.arange(len(self.order)), np.empty((0, 1))
        sources = Sources(*self[:2], every, every, weights, self.squared_gaps, squared_reach)
        return share_of_work(sources, self.tree, target_boxes(self.tree, self.roots, every))


def partition(
    X: Array, rows: Array, starts: Array, labels: Array | None = None, squared_gap: float = np.inf
) -> Partition:
    """Partition each stretch of `rows`, none empty. `labels` has a cluster for each of `rows`."""
    groups, order = np.arange(len(starts) - 1), np.arange(len(rows))
    roots = Roots(np.arange(len(starts)), np.zeros_like(groups))
    if labels is not None:
        count = labels.max() + 1
        keys = groups.repeat(np.diff(starts)) * count + labels
        order = keys.argsort(kind="stable")
        keys, starts = np.unique(keys[order], return_index=True)
        roots = Roots(keys.searchsorted(roots.starts * count), keys % count)
        starts = np.append(starts, len(rows))
    tree, within = build_tree(X, rows[order], starts, squared_gap)
    return Partition(tree, roots, order[within])


def best_partition(space: KernelSpace, rows: Array, starts: Array) -> tuple[Partition, float]:
    """Partition some of a space's rows, by cluster if that saves work. Return the share left."""
    X, gamma = space.exact.values, space.kernel.gamma
    plain = partition(X, rows, starts, None, SEPARATION / gamma)
    share = plain.share_of_work(TYPICAL_EXPONENT / gamma)
    if share > _LOOSE * space.locality(space.n_rows).near and (clusters := space.clusters):
        parted = partition(X, rows, starts, clusters.labels[rows], SEPARATION / gamma)
        parted = parted._replace(clusters=clusters)
        if (less := parted.share_of_work(TYPICAL_EXPONENT / gamma)) < _WORTH_CLUSTERS * share:
            return parted, less
    return plain, share
