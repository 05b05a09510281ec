"""Draws each member's rows and features from its seed.

Unless classes are balanced, the generator is called as scikit-learn calls it, so that a seeded
ensemble keeps its samples when its import changes.
"""

from numbers import Integral
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.utils.random import sample_without_replacement

from fastclf._core.arrays import Array


class SamplingSettings(Protocol):
    """The parameters of an ensemble that shape its samples."""

    max_samples: float | None
    max_features: float
    bootstrap: bool
    bootstrap_features: bool
    balanced: bool


def _choose(random: np.random.RandomState, n: int, count: int, replace: bool) -> Array:
    if replace:
        return random.randint(0, n, count)
    return np.asarray(sample_without_replacement(n, count, random_state=random))


class Stratum(NamedTuple):
    """Rows to draw from, and their chances if those differ."""

    rows: Array
    chances: Array | None

    @classmethod
    def of(cls, included: Array, weights: Array | None) -> "Stratum":
        """Take the marked rows."""
        rows = np.flatnonzero(included)
        return cls(rows, None if weights is None else weights[rows] / weights[rows].sum())

    def draw(self, random: np.random.RandomState, count: int, replace: bool) -> Array:
        """Draw `count` of the rows."""
        if self.chances is None:
            return self.rows[_choose(random, len(self.rows), count, replace)]
        return random.choice(self.rows, count, replace, self.chances)


class Sampler(NamedTuple):
    """How every member draws: `n_draws` rows from each stratum, and `n_chosen` features."""

    strata: list[Stratum]
    n_draws: int
    bootstrap: bool
    n_features: int
    n_chosen: int
    bootstrap_features: bool

    @property
    def keeps_features(self) -> bool:
        """Whether every member sees all the features, in order."""
        return self.n_chosen == self.n_features and not self.bootstrap_features

    def draw(self, seed: int) -> tuple[Array, Array]:
        """Return a member's rows, in the order drawn, and its features."""
        random, features = np.random.RandomState(seed), np.arange(self.n_features)
        if not self.keeps_features:
            features = _choose(random, self.n_features, self.n_chosen, self.bootstrap_features)
        rows = [stratum.draw(random, self.n_draws, self.bootstrap) for stratum in self.strata]
        return np.concatenate(rows), features


def _count(wanted: float, whole: float) -> int:
    return int(wanted) if isinstance(wanted, Integral) else max(1, int(wanted * whole))


def _draws_per_stratum(
    bagging: SamplingSettings, strata: list[Stratum], weights: Array | None
) -> int:
    wanted, smallest = bagging.max_samples, min(len(stratum.rows) for stratum in strata)
    if wanted is None:
        return smallest
    if not bagging.balanced:
        count = _count(wanted, smallest if weights is None else weights.sum())
    elif (count := _count(wanted, smallest * len(strata)) // len(strata)) == 0:
        raise ValueError(f"max_samples={wanted} leaves no row for each of {len(strata)} classes.")
    if count > smallest and not bagging.bootstrap:
        source = "the smallest class has" if bagging.balanced else "there are"
        raise ValueError(
            f"max_samples={wanted} asks for {count} rows without replacement, but {source} only "
            f"{smallest}. Lower max_samples, or set bootstrap=True."
        )
    return count


def make_sampler(
    bagging: SamplingSettings, codes: Array, weights: Array | None, n_features: int
) -> Sampler:
    """Read an ensemble's parameters. `codes` are the rows' classes; a weight of 0 is absence."""
    present = np.ones(len(codes), bool) if weights is None else weights > 0
    parts = (present & (codes == code) for code in range(codes.max() + 1))
    strata = [Stratum.of(part, weights) for part in (parts if bagging.balanced else [present])]
    if (n_chosen := _count(bagging.max_features, n_features)) > n_features:
        raise ValueError(f"max_features={n_chosen}, but X has only {n_features} features.")
    n_draws = _draws_per_stratum(bagging, strata, weights)
    return Sampler(
        strata, n_draws, bagging.bootstrap, n_features, n_chosen, bagging.bootstrap_features
    )
