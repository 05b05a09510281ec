"""Leave-p-out over all the splits, in the closed form of Celisse and Mary-Huard.

Every row is held out equally often. Given that it is, its k-th surviving neighbour has rank j with
probability ``C(j-1, k-1) C(n-1-j, n-p-k) / C(n-1, n-p)``, and the other voters are a uniform draw
from the j - 1 nearer rows.
"""

import numpy as np
from scipy import special

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import CheckedData
from fastclf.neighbors._cv.leave_p_out_loops import KthRanks, win_chances
from fastclf.neighbors._search.exact import Searcher
from fastclf.neighbors._search.loops.neighborhoods import without_self

_TAIL = 1e-16
_BATCH = 1 << 21  # Neighbours in one table.


def _ranks(n: int, k: int, p: int) -> KthRanks:
    # Ratios of successive terms keep digits that differences of log-factorials of n would lose.
    j = np.arange(k, k + p - 1.0)
    logs = np.append(0, np.log(j * (p + k - 1 - j) / ((j - k + 1) * (n - 1 - j))).cumsum())
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    chances[chances.cumsum() < _TAIL] = 0
    chances = np.append(np.zeros(k - 1), chances[chances[::-1].cumsum()[::-1] >= _TAIL])
    return KthRanks(k, chances, special.gammaln(np.arange(len(chances) + 1) + 1.0))


def mean_confusion(data: CheckedData, searcher: Searcher, k: int, p: int) -> Array:
    """Return the mean confusion matrix of k-NN with uniform votes, where ``k <= n - p``."""
    n, n_classes = len(data.targets), len(data.classes)
    ranks, confusion = _ranks(n, k, p), np.zeros((n_classes, n_classes))
    width = len(ranks.chances)
    step = 1 + _BATCH // (width + n_classes)
    for first in range(0, n, step):
        rows = np.arange(first, min(first + step, n))
        others = without_self(searcher.nearest(data.X[first : first + step], width + 1), rows).rows
        chances = np.zeros((len(rows), n_classes))
        per_rank = min(n_classes, width) * (20.0 * k + (n_classes > 2) * k**3 / 4)
        cost = len(rows) * np.count_nonzero(ranks.chances) * per_rank
        win_chances(len(rows), ranks, data.targets[others], chances, cost=cost)
        np.add.at(confusion, data.targets[rows], chances)
    return confusion * (p / n)
