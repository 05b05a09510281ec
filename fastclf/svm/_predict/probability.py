"""Class probabilities from decision values: a sigmoid per pair, then coupling.

The sigmoid is Platt's. The coupling is the second method of Wu, Lin and Weng (2004).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fastclf._linear.platt import fit_sigmoid

Floats = NDArray[np.float64]

# As in LIBSVM. No pair is ever certain, so every class keeps a positive probability.
_MIN_PAIR_PROBABILITY = 1e-7
# Matrix entries coupled at once: the temporaries stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 16


def fit_pair(values: Floats, positive: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """Fit one pair's sigmoid. Weights under 1 on average are shares, and no counts of rows."""
    return fit_sigmoid(values, positive, weights / min(1.0, weights[weights > 0].mean()))


def class_probabilities(values: Floats, A: Floats, B: Floats, n_classes: int) -> Floats:
    """Turn one-against-one decision values into one probability per class.

    `values` has a column per pair, in the order (0, 1), (0, 2), ..., (1, 2), ...; a
    positive value favours the pair's first class. `A` and `B` hold each pair's sigmoid.
    """
    result = np.empty((len(values), n_classes))
    step = max(1, _CHUNK_ENTRIES // n_classes**2)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        wins = expit(-(values[rows] * A + B))
        wins.clip(_MIN_PAIR_PROBABILITY, 1 - _MIN_PAIR_PROBABILITY, out=wins)
        result[rows] = _couple(wins, n_classes)
    return result


def _couple(wins: Floats, n_classes: int) -> Floats:
    """Minimise the sum of ``(r_ji p_i - r_ij p_j)^2`` subject to ``sum(p) = 1``.

    `wins` holds ``r_ij``, the probability of class i given i or j, for i < j.
    """
    if n_classes == 2:
        return np.hstack([wins, 1 - wins])
    first, second = np.triu_indices(n_classes, 1)
    r = np.zeros((len(wins), n_classes, n_classes))
    r[:, first, second] = wins
    r[:, second, first] = 1 - wins
    # With the objective written as p'Qp, the minimiser has Qp constant. Q is singular
    # when the pairs agree exactly; adding 1 to every entry cures that and, because
    # sum(p) = 1, only changes the constant. The solution is positive unaided.
    system = 1 - r * r.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] += np.einsum("nji,nji->ni", r, r)
    p = np.linalg.solve(system, np.ones(n_classes))
    return p / p.sum(axis=1, keepdims=True)
