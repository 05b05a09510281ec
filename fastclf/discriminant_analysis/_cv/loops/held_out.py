"""What the compiled loops over splits share, and the reading of their scores."""

import math
from typing import NamedTuple

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit

# Scores closer than this are a tie that rounding decides, so only the refit knows the winner.
_TIE, _RELATIVE_TIE = 1e-6, 1e-9


class SplitBatch(NamedTuple):
    """Splits that each hold out a few rows and train on the rest, and where their scores go."""

    codes: Array
    counts: Array
    test: Array
    starts: Array
    widest: int  #: The most rows that a split holds out.
    per_task: int
    scores: Array  #: A row for each entry of `test`, and a column for each class.
    done: Array  #: Marks the splits whose scores are in place.
    origin: Array  #: The weights of the class means in the point that scores are measured from.
    priors: Array


@inline
def or_share(prior: float, share: float) -> float:
    """Return a prior or a weight. NaN stands for the class's share of a split's training rows."""
    return share if math.isnan(prior) else prior


@jit
def pick_winners(scores: Array, starts: Array, done: Array, winners: Array) -> None:
    """Write each row's best class, and take a split that holds a near tie out of `done`."""
    for split in range(len(done)):
        for i in range(starts[split], starts[split + 1]):
            best, winners[i], n_close = -math.inf, 0, 0
            for k in range(scores.shape[1]):
                if scores[i, k] > best:
                    best, winners[i] = scores[i, k], k
            least = best - _TIE - _RELATIVE_TIE * abs(best)
            for k in range(scores.shape[1]):
                n_close += not scores[i, k] < least  # NaN counts.
            if n_close > 1:
                done[split] = False
