"""Class probabilities from decision values: a sigmoid per pair, then coupling.

The sigmoid is Platt's, fitted by the safeguarded Newton method of Lin, Lin and Weng
(2007). The coupling is the second method of Wu, Lin and Weng (2004).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

_NEWTON_STEPS = 100
# Keeps the Hessian invertible when all decision values are equal.
_RIDGE = 1e-12
# A predicted fall in mean loss below this cannot be told from rounding.
_RESOLUTION = 1e-14
# As in LIBSVM. No pair is ever certain, so every class keeps a positive probability.
_MIN_PAIR_PROBABILITY = 1e-7
# Matrix entries coupled at once: the temporaries stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 16


def fit_sigmoid(
    values: Floats, positive: NDArray[np.bool_], weights: Floats
) -> tuple[float, float]:
    """Fit ``P(positive) = 1 / (1 + exp(A * value + B))`` and return ``(A, B)``.

    A row of weight 2 counts as two copies, in the loss and in the smoothed targets.
    At least one weight must be positive.
    """
    weights = weights / min(1.0, weights[weights > 0].mean())  # Shares are not counts of rows.
    n_positive, n_negative = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    shares = weights / weights.sum()
    # Standardise, so that neither the ridge nor the stopping rule depends on units.
    centre = shares @ values
    spread = np.sqrt(shares @ (values - centre) ** 2)
    if spread <= 1e-12 * abs(centre):
        # The values differ by rounding at most: leave only the prior to fit.
        spread = np.inf
    design = np.stack([(values - centre) / spread, np.ones(len(values))])
    prior = np.array([0.0, np.log((n_negative + 1) / (n_positive + 1))])
    slope, offset = _minimise_loss(design, targets, shares, prior)
    return float(slope / spread), float(offset - slope * centre / spread)


def _minimise_loss(design: Floats, targets: Floats, shares: Floats, theta: Floats) -> Floats:
    """Minimise the cross-entropy by Newton's method with backtracking."""

    def loss(point: Floats) -> float:
        z = point @ design
        return float(shares @ (np.logaddexp(0.0, z) - (1 - targets) * z))

    current = loss(theta)
    for _ in range(_NEWTON_STEPS):
        fitted = expit(-(theta @ design))
        gradient = design @ (shares * (targets - fitted))
        hessian = (design * (shares * fitted * (1 - fitted))) @ design.T
        step = -np.linalg.solve(hessian + _RIDGE * np.eye(2), gradient)
        fall = -(gradient @ step)
        while fall > _RESOLUTION:
            trial = loss(theta + step)
            if trial <= current - 1e-4 * fall:
                break
            step, fall = step / 2, fall / 2
        else:
            return theta + step
        theta, current = theta + step, trial
    return theta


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
