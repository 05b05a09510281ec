"""The classes of all the chunks together, and their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.checks import encode_labels, weigh_labels


def unite(labels: Sequence[Array]) -> Array:
    """Return the sorted classes of several chunks."""
    labels = [part for part in labels if len(part)]
    # NumPy would turn one chunk's numbers into text to match another's.
    mixed = len({part.dtype.kind in "US" for part in labels}) > 1
    return encode_labels(np.concatenate(labels, dtype=object if mixed else None))[0]


def places_among(classes: Array, y: Array) -> Array:
    """Return each label's position among sorted classes that include it."""
    return np.searchsorted(classes, y) if len(y) else np.empty(0, np.intp)


class ClassWeights(NamedTuple):
    """The class weights, which depend on all the rows."""

    seen: Array  #: Every label that occurs.
    factors: Array  #: The weight of each of them. It is 0 for a class that counts as absent.

    @classmethod
    def of(cls, seen: Array, masses: Array, class_weight: Any) -> "ClassWeights":
        labels, factors = weigh_labels(seen, masses, class_weight), np.zeros(len(seen))
        factors[np.searchsorted(seen, labels.classes)] = labels.class_weights
        return cls(seen, factors)

    @property
    def classes(self) -> Array:
        return self.seen[self.factors > 0]

    @property
    def class_weights(self) -> Array:
        return self.factors[self.factors > 0]

    def apply(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """Return each row's position in `classes`, and its weight times that of its class."""
        places = places_among(self.seen, y)
        codes = np.maximum(np.cumsum(self.factors > 0) - 1, 0)[places]
        return codes, weights * self.factors[places]
