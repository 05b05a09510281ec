"""What a metric is given about many sets of rows at once, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array


class Segments(NamedTuple):
    """Sets of rows that lie end to end, none of them empty."""

    starts: Array
    true: Array  #: Positions in `classes`, or a regressor's targets.
    weights: Array | None
    classes: Array

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def total(self, values: Array) -> Array:
        """Return each segment's weighted sum."""
        weighted = values if self.weights is None else values * self.weights
        return np.add.reduceat(weighted, self.starts[:-1], dtype=np.float64)

    @property
    def masses(self) -> Array:
        """The weight of each segment."""
        return (
            self.sizes if self.weights is None else np.add.reduceat(self.weights, self.starts[:-1])
        )

    def mean(self, values: Array) -> Array:
        return self.total(values) / self.masses

    def by_class(self, codes: Array, weights: Array | None = None) -> Array:
        """Count or weigh the rows of each class, with one row for each segment."""
        count, n_classes = len(self.starts) - 1, len(self.classes)
        cells = np.repeat(np.arange(count) * n_classes, self.sizes) + codes
        return np.bincount(cells, weights, count * n_classes).reshape(count, n_classes)

    @property
    def lack_a_class(self) -> Array:
        return np.asarray(~self.by_class(self.true).all(axis=1))


class SegmentScores(NamedTuple):
    """A metric's values, and the segments on which scikit-learn would warn or fail."""

    values: Array  #: NaN also where it would fail, or where its value cannot be foreseen.
    #: Zero for an ordinary segment. Those that are degenerate in the same way have one number.
    cases: Any = 0

    def confirmed(
        self, score: Callable[[int], Any], error_score: Any, verdicts: dict[int, str]
    ) -> Array:
        """Let the metric itself `score` one segment of each case, and so warn in its own words.

        `score` returns None if it fails. If it does not do as foreseen, it gets the whole case.
        `verdicts` holds what it did on the cases that it has already been given.
        """
        values, cases = self
        if not np.any(cases):
            return values
        for case in (np.flatnonzero(np.bincount(cases)[1:]) + 1).tolist():
            alike = np.flatnonzero(cases == case)
            if case not in verdicts:
                found, foreseen = score(alike[0]), values[alike[0]]
                if found is None:
                    verdicts[case] = "fails" if np.isnan(foreseen) else "differs"
                else:
                    same = np.isclose(found, foreseen, equal_nan=True)
                    verdicts[case] = "agrees" if same else "differs"
            if verdicts[case] == "fails":
                values[alike] = error_score
            elif verdicts[case] == "differs":
                values[alike] = [
                    error_score if v is None else v for v in map(score, alike.tolist())
                ]
        return values
