"""Ranks the cells of an inverted file by the distances of their centres."""

import math
from typing import NamedTuple

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import HEIGHT, distance_tile, dot_tile, row_starts, six

CHUNK = 10 * HEIGHT


class Centres(NamedTuple):
    """Packed centres. A cell's score is its tile's value plus its offset."""

    panels: Array
    offsets: Array  #: Infinite for padding.
    expanded: bool  #: Whether the panels hold -2 c for dot products, and the offsets |c|^2.


@inline
def _score(centres: Centres, embedded: Array, first: int, scores: Array) -> None:
    (panels, offsets, expanded), (n, depth), stride = centres, embedded.shape, len(centres.offsets)
    starts = row_starts(six(first, n), depth)
    for slot in range(0, stride, simd.width(panels)):
        if expanded:
            values = dot_tile(embedded, starts, depth, panels, slot * depth)
        else:
            values = distance_tile(embedded, starts, depth, panels, slot * depth)
        for r in range(HEIGHT):
            simd.store(scores, r * stride + slot, values[r] + simd.load(offsets, slot))


@inline
def _take_least(scores: Array, start: int, stop: int) -> int:
    """Return the place of the first of the least scores, and strike it out."""
    lows = simd.full(scores, math.inf)
    for at in range(start, stop, simd.width(scores)):
        lows = simd.minimum(simd.load(scores, at), lows)
    least, at = simd.smallest(lows), start
    while not simd.bits(simd.load(scores, at) == least):
        at += simd.width(scores)
    at += simd.lowest_bit(simd.bits(simd.load(scores, at) == least))
    scores[at] = math.inf
    return int(at)


@subroutine
def rank_range(centres: Centres, embedded: Array, out: Array, start: int, stop: int) -> None:
    """Give each of some embedded rows its nearest cells, in order."""
    stride = len(centres.offsets)
    scores = simd.scratch(HEIGHT * stride, embedded)
    for first in range(start, stop, HEIGHT):
        _score(centres, embedded, first, scores)
        for r in range(min(HEIGHT, stop - first)):
            for rank in range(out.shape[1]):
                out[first + r, rank] = (
                    _take_least(scores, r * stride, (r + 1) * stride) - r * stride
                )


@parallel
def rank_cells(task: int, centres: Centres, embedded: Array, out: Array) -> None:
    """Do as `rank_range`, for all the rows."""
    rank_range(centres, embedded, out, task * CHUNK, min(len(out), (task + 1) * CHUNK))
