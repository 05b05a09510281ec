"""Each class's count, mean and scatter, and the covariances that are made of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._linalg.scatter import (
    LEAST_KEPT,
    Scatter,
    as_matrix,
    check_squares,
    diagonal,
    group_means,
    grouped_rows,
    is_rows,
    scatter_about,
    summarise,
)
from fastclf.discriminant_analysis._covariance import Covariance, estimated, ledoit_wolf
from fastclf.discriminant_analysis._qda.loops import summarise_classes

# A class with so many multiply-adds in its scatter, or a millisecond of work, gets all the threads.
_LARGE_CLASS = 2e7
_NARROW = 100  # Up to this many features, a compiled factorisation costs less than calling an SVD.


def suits_low_rank(counts: Array, n_features: int) -> bool:
    """Say whether the classes are better held as their rows than as matrices."""
    return n_features > _NARROW and 2 * counts.max() <= n_features


def rows_by_class(codes: Array, counts: Array) -> tuple[Array, Array]:
    """Return the rows in the order of their classes, and where each class starts."""
    narrow = codes.astype(np.min_scalar_type(len(counts)))  # NumPy sorts those by radix.
    starts = np.append(0, np.cumsum(counts))
    return frozen(np.argsort(narrow, kind="stable"), np.intp), frozen(starts, np.intp)


class ClassScatters(NamedTuple):
    """The statistics of each class by itself."""

    counts: Array
    means: Array
    #: An array of all the scatter matrices, or a list of each class's centred rows.
    spreads: Any

    @classmethod
    def join(cls, classes: Sequence[Scatter]) -> Self:
        """Copy the statistics of single groups."""
        counts, means = (
            np.hstack([c.counts for c in classes]),
            np.vstack([c.means for c in classes]),
        )
        spreads = [each.spread for each in classes]
        if suits_low_rank(counts, means.shape[1]) and all(map(is_rows, spreads)):
            return cls(counts, means, spreads)
        return cls(counts, means, np.array([as_matrix(spread) for spread in spreads]))

    @classmethod
    def of(cls, X: Array, order: Array, starts: Array, low_rank: bool) -> Self:
        """Summarise the rows that `rows_by_class` has listed."""
        counts, d = np.diff(starts), X.shape[1]
        zeros = frozen(np.zeros(counts.max()), np.intp)
        if low_rank:
            classes = np.split(order, starts[1:-1])
            return cls.join([summarise(X, zeros[: len(rows)], 1, rows) for rows in classes])
        means, matrices = np.zeros((len(counts), d)), np.empty((len(counts), d, d))
        work = counts * (d + 30.0) ** 2 / 2
        small = frozen(np.flatnonzero(work < _LARGE_CLASS), np.intp)
        chosen, cost = grouped_rows(X, zeros, order), work[small].sum() / 20
        summarise_classes(len(small), small, chosen, starts, means, matrices, cost=cost)
        for k in np.flatnonzero(work >= _LARGE_CLASS):
            chosen = grouped_rows(X, zeros[: counts[k]], order[starts[k] : starts[k + 1]])
            means[k] = group_means(chosen, counts[k : k + 1])
            scatter_about(chosen, means[k : k + 1], matrices[k])
        return cls(counts.astype(np.float64), means, matrices)

    def without(self, part: Self) -> Self | None:
        """Take out some rows of each class, as `scatter.subtract` does. `part` is overwritten."""
        counts = self.counts - part.counts
        gaps = np.where(part.counts[:, None] > 0, self.means - part.means, 0)
        spreads = np.subtract(self.spreads, part.spreads, out=part.spreads)
        links = gaps * np.sqrt(self.counts * part.counts / counts)[:, None]
        spreads -= links[:, :, None] * links[:, None, :]
        rest = type(self)(counts, self.means + gaps * (part.counts / counts)[:, None], spreads)
        return None if (rest.squares < LEAST_KEPT * self.squares).any() else rest

    @property
    def squares(self) -> Array:
        """Each class's sum of squares in each column."""
        if isinstance(self.spreads, list):
            return np.array([diagonal(spread) for spread in self.spreads])
        return np.diagonal(self.spreads, axis1=1, axis2=2)


class ClassCovariances(NamedTuple):
    """For each class, its weight times the matrix of its spread, plus its diagonal ridge."""

    spreads: Any
    weights: Array
    ridges: Array

    @classmethod
    def shrunk(cls, statistics: ClassScatters, shrinkage: float) -> Self:
        """Move each covariance towards the multiple of the identity that has the same trace."""
        (counts, means, spreads), traces = statistics, statistics.squares.sum(axis=1)
        check_squares(traces)
        levels = shrinkage * traces / (counts * means.shape[1])
        return cls(spreads, (1 - shrinkage) / counts, levels[:, None] * np.ones(means.shape[1]))

    @classmethod
    def from_rows(cls, statistics: ClassScatters, rows: Any, estimator: Any) -> Self:
        """Estimate from each class's rows in turn, by Ledoit-Wolf's rule if not by `estimator`."""
        _, means, spreads = statistics
        weights, ridges = np.empty(len(means)), np.empty(means.shape)
        for k, own in enumerate(rows):
            if estimator is None:
                _, weights[k], ridges[k] = ledoit_wolf(own, means[k], spreads[k])
            else:
                spreads[k], weights[k], ridges[k] = estimated(own, estimator)
        return cls(spreads, weights, ridges)

    def regularised(self, amount: float) -> Self:
        """Move each covariance towards the identity."""
        kept = 1 - amount
        return self._replace(weights=kept * self.weights, ridges=kept * self.ridges + amount)

    def of_class(self, k: int) -> Covariance:
        """Return one class's covariance."""
        return Covariance(self.spreads[k], self.weights[k], self.ridges[k])


class SingularClassError(Exception):
    """A class's covariance has an eigenvalue of `tol` or less. The estimator words the message."""

    def __init__(self, position: int, variances: Array) -> None:
        self.position, self.variances = position, variances
