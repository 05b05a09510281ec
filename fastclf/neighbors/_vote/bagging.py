"""Bagged kNN: one table of neighbours serves every sample of the rows."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf.neighbors._cv.splits import MakeSearcher, table_width
from fastclf.neighbors._search.blocks import BlockSearcher
from fastclf.neighbors._search.exact import Searcher
from fastclf.neighbors._vote.loops import CHUNK, Bags, VoteRule, vote_bags
from fastclf.neighbors._vote.predict import count_votes

_BATCH = 1 << 22  # Neighbours in one table.


class SearchableRows(NamedTuple):
    """All the training rows, a search of them, and the means to search some of them."""

    X: Matrix
    codes: Array
    searcher: Searcher | BlockSearcher
    make_searcher: MakeSearcher


def _from_table(
    rows: SearchableRows, rule: VoteRule, bags: Bags, Q: Matrix, width: int
) -> tuple[Array, Array]:
    table, n = rows.searcher.nearest(Q, width), Q.shape[0]
    out, short = np.zeros((n, rule.n_classes)), np.zeros(n, bool)
    codes = frozen(rows.codes, np.int64)
    cost = 2.0 * bags.voting.size * width
    vote_bags(-(-n // CHUNK), rule, table, codes, bags, out, short, cost=cost)
    return out, short


def _bag_by_bag(rows: SearchableRows, rule: VoteRule, bags: Bags, Q: Matrix) -> Array:
    out = np.zeros((Q.shape[0], rule.n_classes))
    for counts, voting in zip(bags.counts.T, bags.voting.T, strict=True):
        if len(queries := np.flatnonzero(voting)):
            drawn = np.repeat(np.arange(len(counts)), counts)
            table = rows.make_searcher(rows.X[drawn]).nearest(Q[queries], bags.k)
            out[queries] += count_votes(rule, table, rows.codes[drawn], [bags.k], True)[1][0]
    return out


def bagged_shares(rows: SearchableRows, rule: VoteRule, bags: Bags, Q: Matrix) -> Array:
    """Sum the samples' probabilities, to the bit as adding one model after another would.

    A query whose neighbours run out gets a wider table. Samples so sparse that the table would
    outgrow their own searches are searched one by one.
    """
    (n, n_bags), k = bags.counts.shape, bags.k
    voting = np.broadcast_to(bags.voting, (Q.shape[0], n_bags))
    out, waiting = np.empty((Q.shape[0], rule.n_classes)), np.arange(Q.shape[0])
    # At a risk of 0.3 over all the samples, most queries are done with the first table.
    width = table_width(k, np.count_nonzero(bags.counts) / bags.counts.size, 0.3 / n_bags, n)
    # In neighbours found, the table costs `width` for each query. A sample's own search costs k for
    # each, and about n / 4 to build. So a few queries are followed even to the last row.
    while len(waiting) and width * len(waiting) <= n_bags * (k * len(waiting) + n / 4):
        short, step = np.empty(len(waiting), bool), 1 + _BATCH // (width + n_bags)
        for first in range(0, len(waiting), step):
            batch = waiting[first : first + step]
            part = bags._replace(voting=voting[batch])
            out[batch], short[first : first + step] = _from_table(rows, rule, part, Q[batch], width)
        waiting = waiting[short]
        if width == n:
            break
        width = min(3 * width, n)
    if len(waiting):
        out[waiting] = _bag_by_bag(rows, rule, bags._replace(voting=voting[waiting]), Q[waiting])
    return out
