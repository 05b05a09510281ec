"""The chance that each class wins a vote of k rows: a given one, and a draw of the nearer ones.

Keep each nearer row independently, at any rate. Then the classes' counts are independent
binomials, and given that they add up to k - 1, they are those of a uniform draw. So each class has
a polynomial whose coefficient t is the chance that it casts t votes, and the chance that a class
wins with m votes is a coefficient of the product of the others' polynomials, cut off at m.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel

_NEGLIGIBLE = 1e-20


class KthRanks(NamedTuple):
    """Where the last voter stands among a held-out row's neighbours."""

    k: int
    chances: Array  #: Entry j is the chance that exactly j rows are nearer.
    log_factorials: Array


class _VotePolynomials(NamedTuple):
    """Working memory, with a line for each class that is present, lowest first."""

    labels: Array
    sizes: Array  #: Its rows among the nearer ones.
    votes: Array  #: Its polynomial.
    lower: Array  #: The product over the classes before it.
    higher: Array  #: The product over it and the classes after it.
    wins: Array


@subroutine
def _new_polynomials(lines: int, k: int) -> _VotePolynomials:
    votes, shape = np.empty((lines, k + 1)), (lines + 1, k + 1)
    labels, sizes = np.empty(lines, np.int64), np.empty(lines, np.int64)
    return _VotePolynomials(labels, sizes, votes, np.empty(shape), np.empty(shape), np.empty(lines))


@inline
def _binomial(logs: Array, n: int, t: int, log_kept: float, log_lost: float) -> float:
    if not 0 <= t <= n:
        return 0.0
    return math.exp(logs[n] - logs[t] - logs[n - t] + t * log_kept + (n - t) * log_lost)


@inline
def _multiply(
    products: Array, source: int, target: int, factor: Array, most: int, degree: int
) -> None:
    """Multiply by the terms of `factor` up to `most`, and keep the terms up to `degree`."""
    for t in range(degree + 1):
        total = 0.0
        for own in range(min(t, most) + 1):
            total += factor[np.uint64(own)] * products[source, np.uint64(t - own)]
        products[target, t] = total


@inline
def _add_pluralities(polys: _VotePolynomials, present: int, m: int, k: int) -> None:
    """Add the chances of winning with m votes: lower classes have fewer, higher ones no more."""
    _, sizes, votes, lower, higher, wins = polys
    rest = k - m
    for t in range(rest + 1):
        lower[0, t] = higher[present, t] = 1.0 * (t == 0)
    for c in range(present - 1):
        back = present - 1 - c
        _multiply(lower, c, c + 1, votes[c], min(m - 1, sizes[c] + 1), rest)
        _multiply(higher, back + 1, back, votes[back], min(m, sizes[back] + 1), rest)
    for c in range(present):
        others = 0.0
        for t in range(rest + 1):
            others += lower[c, t] * higher[c + 1, rest - t]
        wins[c] += votes[c, m] * others


@inline
def _find_wins(
    ranks: KthRanks, polys: _VotePolynomials, present: int, last: int, nearer: int
) -> None:
    """Set `wins` in proportion to the chances, when the last voter is of the class `last`."""
    k, logs = ranks.k, ranks.log_factorials
    rate = (k - 0.5) / (nearer + 1)  # Near the draw's own rate, so that no term underflows.
    kept, lost = math.log(rate), math.log1p(-rate)
    for c in range(present):
        polys.wins[c], size, own = 0.0, polys.sizes[c], 1 * (c == last)
        for m in range(k + 1):
            polys.votes[c, m] = chance = _binomial(logs, size, m - own, kept, lost)
            if 2 * m > k and chance > 0:  # A majority wins however the others fall.
                polys.wins[c] += chance * _binomial(
                    logs, nearer - size, k - 1 - m + own, kept, lost
                )
    for m in range(-(-k // present), k // 2 + 1):
        likeliest = 0.0
        for c in range(present):
            likeliest = max(likeliest, polys.votes[c, m])
        if likeliest > _NEGLIGIBLE:
            _add_pluralities(polys, present, m, k)


@inline
def _line_of(polys: _VotePolynomials, present: int, label: int) -> tuple[int, int]:
    """Return a class's line, made in its place if need be, and the number of lines."""
    line = 0
    while line < present and polys.labels[line] < label:
        line += 1
    if line < present and polys.labels[line] == label:
        return line, present
    for c in range(present, line, -1):
        polys.labels[c], polys.sizes[c] = polys.labels[c - 1], polys.sizes[c - 1]
    polys.labels[line], polys.sizes[line] = label, 0
    return line, present + 1


@parallel
def win_chances(row: int, ranks: KthRanks, labels: Array, out: Array) -> None:
    """Add to `out[row]` the chance of each prediction, given the labels of the row's neighbours."""
    polys, present = _new_polynomials(min(out.shape[1], labels.shape[1]), ranks.k), 0
    for nearer in range(labels.shape[1]):
        last, present = _line_of(polys, present, labels[row, nearer])
        if ranks.chances[nearer] > 0:
            _find_wins(ranks, polys, present, last, nearer)
            total = 0.0
            for c in range(present):
                total += polys.wins[c]
            for c in range(present):
                out[row, polys.labels[c]] += ranks.chances[nearer] * polys.wins[c] / total
        polys.sizes[last] += 1
