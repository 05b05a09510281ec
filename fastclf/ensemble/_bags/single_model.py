"""An ensemble held as one model of all the rows, for estimators that can answer for a sample."""

import functools

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.bagging import SharesBags
from fastclf.ensemble._bags.members import Member, MemberTrainer
from fastclf.ensemble._bags.sampling import Sampler


def count_draws(sampler: Sampler, seeds: Array, n_rows: int) -> Array | None:
    """Tabulate how often each member drew each row, unless a count is too large for a byte."""
    counts = np.empty((len(seeds), n_rows), np.uint8)
    for member, seed in enumerate(seeds):
        drawn = np.bincount(sampler.draw(seed)[0], minlength=n_rows)
        if drawn.max() > np.iinfo(np.uint8).max:
            return None
        counts[member] = drawn
    return frozen(counts.T, np.uint8)


class SingleModelEnsemble:
    """The training rows, the members' counts of them, and the model that is fitted on them all."""

    def __init__(self, training: MemberTrainer, seeds: Array, counts: Array) -> None:
        self.training, self.seeds, self.counts = training, seeds, counts

    @functools.cached_property
    def whole(self) -> SharesBags:
        """The model of all the rows. A loaded ensemble fits it only when it is first asked."""
        training = self.training
        return clone(training.template).fit(training.X, training.classes[training.codes])

    def __len__(self) -> int:
        return len(self.seeds)

    def votes(self, X: Matrix | None) -> Array:
        """Sum the members' probabilities for X, or out of bag for the training rows if None."""
        return self.whole._bagged_proba(X, frozen(self.counts, np.uint8))

    @functools.cached_property
    def members(self) -> list[Member]:
        """The members as separate models, which prediction never needs."""
        samples = zip(self.seeds, self.counts.T, self.features, strict=True)
        return [self.training.fit_member(*sample)[0] for sample in samples]

    @property
    def features(self) -> list[Array]:
        """Every member reads all the columns."""
        return [np.arange(self.training.X.shape[1])] * len(self)
