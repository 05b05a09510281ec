"""Estimates that decide whether a search screens, and builds an index. They change no result.

All are nanoseconds on one core. The benchmark `neighbors.generated.Paths` times the choices.
"""

import math
from typing import Literal

from fastclf._pairwise.tile import HEIGHT
from fastclf.neighbors._search.embedding import EXPANSION_DEPTH
from fastclf.neighbors._search.index import choose_leaf_size
from fastclf.neighbors._search.loops.brute_force import GROUP, LEAST_GROUP, has_lanes
from fastclf.neighbors._search.loops.distance import (
    CHEBYSHEV,
    COSINE,
    HAMMING,
    MINKOWSKI,
    SQEUCLIDEAN,
    Metric,
)
from fastclf.neighbors._search.loops.heap import Heaps

Path = Literal["direct", "streamed", "index"]

#: The room in a list, for each row that the average query is expected to put there.
HEADROOM = 3
_OFFER, _INSERT = 70, 25  # A row that enters a heap, and one that enters a shortlist.
_CALL, _SET_UP = 4e4, 1.2e5  # The Python in each search of an index, and in building one.


class SearchCosts:
    """The costs of searching one table, and the time that its missing indexes have lost so far."""

    def __init__(self, metric: Metric, n_rows: int, n_features: int) -> None:
        (kind, _, factor), self._n, self._d = metric, n_rows, n_features
        self._lanes, self._tight = has_lanes(metric), kind <= SQEUCLIDEAN
        self._boxed = choose_leaf_size(n_rows, n_features) < n_rows
        self._streams = kind <= COSINE and not len(factor) and n_features >= EXPANSION_DEPTH
        # For each feature of one pair of rows: measuring it alone, and passing it over the screen.
        self._alone = 30 if kind == MINKOWSKI else 1.3 + 0.3 * len(factor)
        if kind in (CHEBYSHEV, HAMMING) and not len(factor):
            self._alone = 0.2
        self._screened = 0.022 if kind <= COSINE else 0.4 if kind == MINKOWSKI else 0.08
        # A quick sum rejects most rows of a direct search unmeasured.
        self._compared = 0.5 if self._tight and self._lanes else self._alone
        self._lost = {"float32": 0.0, "float64": 0.0}
        #: The share of the rows that a search by radius is expected to return.
        self.share_within = 1 / 64

    def _admitted(self, heaps: Heaps) -> float:
        """Return how many rows get into one heap or list, if they come in random order."""
        room = len(heaps.rows) / (len(heaps.starts) - 1)
        if len(heaps.counts):  # Room for all the rows says nothing of how many will come.
            least = room / HEADROOM if room <= self._n else 0.25
            return min(room, max(least, self._n * self.share_within))
        return min(room, self._n) * (1 + math.log(max(self._n / room, 1)))

    def direct(self, heaps: Heaps) -> float:
        """Return the cost of comparing every row with each query."""
        n_queries, d = len(heaps.starts) - 1, self._d
        if self._lanes and n_queries >= LEAST_GROUP:
            row = -(-n_queries // GROUP) * (1.3 * d + 10)
        else:
            row = n_queries * (d * self._compared + 6)
        return self._n * row + n_queries * self._admitted(heaps) * _OFFER * (not len(heaps.counts))

    def _indexed(self, heaps: Heaps, shortlist: bool) -> float:
        n_queries, admitted = len(heaps.starts) - 1, self._admitted(heaps)
        if shortlist or len(heaps.counts):
            doubtful = admitted if len(heaps.counts) else heaps.wanted()
            measured = GROUP * (0.25 if heaps.rough and self._tight else doubtful // GROUP + 1)
            in_lanes = measured * 0.45 if self._lanes else math.inf
            each = self._d * min(in_lanes, min(measured, doubtful) * self._alone)
            each += admitted * _INSERT * shortlist
        else:
            each = admitted * (self._d * self._alone + _OFFER)
        # Boxes may prune nearly everything, and where they do not, the screen is still the quicker.
        scan = 0 if self._boxed else self._n * self._d * self._screened
        return _CALL + n_queries * each + max(n_queries, HEIGHT) * scan

    def _streamed(self, heaps: Heaps, shortlist: bool) -> float:
        """Return the cost of screening rows that are packed on the way."""
        n_queries, d = len(heaps.starts) - 1, self._d
        if not self._streams or n_queries > d:  # Their values would take more room than an index.
            return math.inf
        scan = self._boxed * n_queries * d * self._screened
        return self._indexed(heaps, shortlist) + _SET_UP + self._n * (1.2 * (d + n_queries) + scan)

    def choose(self, dtype: str, heaps: Heaps, shortlist: bool = False) -> Path:
        """Say how to fill these heaps. An index may have to be built first.

        It is built once the searches without it have lost as much time as building takes. That at
        worst doubles the best time.
        """
        if dtype == "float64" and self._lanes and not self._boxed:
            return "direct"  # An index would gain a third, for a copy of the rows in float64.
        direct = self.direct(heaps)
        streamed = self._streamed(heaps, shortlist) if dtype == "float32" else math.inf
        gain = min(direct, streamed) - self._indexed(heaps, shortlist)
        self._lost[dtype] += max(gain, 0)
        building = _SET_UP + self._n * ((4.5 if self._boxed else 2.5) * self._d + 70)
        if gain > 0 and self._lost[dtype] > building:
            return "index"
        return "streamed" if streamed < direct else "direct"
