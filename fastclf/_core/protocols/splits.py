"""Many splits of one table, in the form that validation hands to steps and to estimators.

Every splitter arrives as `Splits`, a flat list of held-out rows, so one compiled loop serves folds,
leave-one-out and leave-p-out. A `SplitTable` adds what each split's model is to see: the rows, a
shift and a scale for each column, and the targets.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import normalise
from fastclf._core.scaled_rows import gather_scaled


def _starts(sizes: Sequence[int] | Array) -> Array:
    return frozen(np.append(0, np.cumsum(sizes)), np.intp)


def bounded_ranges(sizes: Array, limit: float) -> Iterator[Array]:
    """Cut positions into runs whose sizes add up to `limit` at most, or that are one item long."""
    ends, first = np.cumsum(sizes), 0
    while first < len(ends):
        stop = max(first + 1, int(ends.searchsorted(ends[first] - sizes[first] + limit, "right")))
        yield np.arange(first, stop)
        first = stop


@dataclasses.dataclass(frozen=True)
class Splits:
    """A batch of splits. Split s is to predict rows ``test[starts[s]:starts[s + 1]]``.

    If `trains` is None, as for k-fold and leave-p-out, each split holds out distinct rows and
    trains on all the others, in ascending order. Otherwise split s trains on ``trains[s]``, in
    that order; those may repeat rows, omit rows, and include rows to be predicted.
    """

    n_rows: int
    test: Array  #: Frozen intp, in no particular order within a split.
    starts: Array  #: Frozen intp, one longer than the number of splits.
    trains: Sequence[Array] | None = None
    #: In split s, row r has the target of row ``permutations[s][r]``. It keeps its own weight.
    permutations: Sequence[Array] | None = None

    @classmethod
    def of(cls, n_rows: int, tests: Sequence[Array], trains: Sequence[Array] | None = None) -> Self:
        """Join the held-out rows of several splits."""
        return cls(
            n_rows, frozen(np.concatenate(tests), np.intp), _starts([*map(len, tests)]), trains
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        """How many rows each split predicts."""
        return np.diff(self.starts)

    @property
    def train_sizes(self) -> Array:
        """How many rows each split trains on."""
        if self.trains is None:
            return self.n_rows - self.sizes
        return np.array([*map(len, self.trains)], np.intp)

    @property
    def p(self) -> int | None:
        """How many rows each split holds out, if all alike do and train on the rest; else None.

        Then ``test.reshape(-1, p)`` has one split a row. They need not be all the combinations.
        """
        sizes = self.sizes
        return int(sizes[0]) if self.trains is None and (sizes == sizes[0]).all() else None

    def held_out(self, split: int) -> Array:
        """Return the rows that one split predicts."""
        return self.test[self.starts[split] : self.starts[split + 1]]

    def train(self, split: int) -> Array:
        """Return one split's training rows, in order. This takes O(n)."""
        if self.trains is not None:
            return self.trains[split]
        kept = np.ones(self.n_rows, bool)
        kept[self.held_out(split)] = False
        return np.flatnonzero(kept)

    def target_rows(self, split: int, rows: Array) -> Array:
        """Return the rows whose targets these rows have in a split."""
        return rows if self.permutations is None else self.permutations[split][rows]

    def all_target_rows(self, lists: Sequence[Array], joined: Array) -> Array:
        """Do the same for a list of rows from each split. `joined` has them end to end."""
        if self.permutations is None:
            return joined
        return np.concatenate([*itertools.starmap(self.target_rows, enumerate(lists))])

    def take(self, positions: Array) -> "Splits":
        """Return the splits at these positions."""
        if len(positions) == len(self) and (positions == np.arange(len(self))).all():
            return self
        sizes = self.starts[positions + 1] - self.starts[positions]
        starts = _starts(sizes)
        places = np.arange(starts[-1]) + np.repeat(self.starts[positions] - starts[:-1], sizes)
        lists = (x and [x[s] for s in positions] for x in (self.trains, self.permutations))
        return Splits(self.n_rows, frozen(self.test[places], np.intp), starts, *lists)


class CheckedData(NamedTuple):
    """All the rows, already checked. Nothing here may be written to."""

    #: Finite float64, as `checks.normalise` returns it. For a pairwise estimator it is the square
    #: matrix of all the rows, and is never scaled or stacked.
    X: Matrix
    classes: Array  #: Sorted. There are none unless the estimator is a classifier.
    #: Frozen. For a classifier, intp positions in `classes`; otherwise float64, zero without a y.
    targets: Array
    weights: Array | None  #: The `sample_weight` of `fit`, checked, if there is one.
    #: In a stacked table, the caller's row that each row was made from. It only helps a warm start.
    origins: Array | None = None


class Scaling(NamedTuple):
    """Split s sees the row x as ``(x - shift[s]) * scale[s]``. Only for dense rows."""

    shift: Array
    scale: Array  #: Positive.


class TrainingSets(NamedTuple):
    """The training rows of several splits, end to end, as compiled code reads them."""

    starts: Array
    rows: Array
    targets: Array
    weights: Array


@dataclasses.dataclass(frozen=True)
class SplitTable:
    """Rows and splits. Either the splits share the rows, or the table is *stacked*.

    In a stacked table each split has rows of its own, such as a fitted step's outputs: first
    those to train on, then those to predict, whose targets are withheld.
    """

    data: CheckedData
    splits: Splits
    scaling: Scaling | None
    split_ids: Array  #: The number by which the caller knows each split.
    #: Whether the rows that a split sees equal its fitted steps' outputs only to rounding. Decline
    #: a split in which that could decide an output, as among tied distances: it then comes back,
    #: stacked, with those outputs themselves.
    rounded: bool = dataclasses.field(default=False, kw_only=True)

    @property
    def is_plain(self) -> bool:
        """Whether all the splits see the same rows and targets, just as `data` holds them."""
        shared = self.data.origins is None or self.splits.trains is None
        return shared and self.scaling is None and self.splits.permutations is None

    def take(self, positions: Array) -> Self:
        """Keep the splits at these positions."""
        if (splits := self.splits.take(positions)) is self.splits:
            return self
        scaling = self.scaling and Scaling(*(frozen(part[positions]) for part in self.scaling))
        ids = self.split_ids[positions]
        return dataclasses.replace(self, splits=splits, scaling=scaling, split_ids=ids)

    def batches(self, n_rows: float) -> Iterator[Self]:
        """Yield runs of splits that train on and predict about so many rows in all."""
        sizes = self.splits.sizes + self.splits.train_sizes
        return map(self.take, bounded_ranges(sizes, n_rows))

    def by_scaling(self) -> list[Array]:
        """Group the positions of splits that have the same shift and scale."""
        groups = [list(range(len(self.splits)))]
        # A few columns tell most of them apart, at a small part of the cost.
        for columns in (slice(8), slice(None)) if self.scaling else ():
            alike: dict[tuple[int, bytes], list[int]] = {}
            for members in groups:
                for split in members:
                    parts = (self.scaling or ()) if len(members) > 1 else ()
                    key = b"".join(part[split, columns].tobytes() for part in parts)
                    alike.setdefault((members[0], key), []).append(split)
            groups = list(alike.values())
        return [*map(np.array, groups)]

    def used(self, split: int) -> Array:
        """List the rows that a split trains on, and then those that it predicts."""
        return np.concatenate([self.splits.train(split), self.splits.held_out(split)])

    def features(self, split: int, rows: Array, columns: Array | None = None) -> Matrix:
        """Return a copy of some rows, or of some of their columns, as a split's model sees them."""
        X, chosen = self.data.X, slice(None) if columns is None else columns
        if sparse.issparse(X):
            return X[rows] if columns is None else X[rows][:, columns]
        X = X.take(rows, axis=0) if columns is None else X.take(columns, axis=1)[rows]
        if self.scaling:
            X -= self.scaling.shift[split, chosen]
            X *= self.scaling.scale[split, chosen]
        return X

    def training_sets(self) -> TrainingSets:
        """List every split's training rows. Take `batches` first, to bound the memory."""
        splits, (_, _, targets, weights, _) = self.splits, self.data
        trains = [splits.train(s) for s in range(len(splits))]
        rows = frozen(np.concatenate(trains), np.intp)
        weights = frozen(np.ones(len(rows)) if weights is None else weights[rows])
        targets = frozen(targets[splits.all_target_rows(trains, rows)], targets.dtype)
        return TrainingSets(_starts(splits.train_sizes), rows, targets, weights)

    def _stack_rows(self, rows: Array, starts: Array, blocks: Sequence[Matrix] | None) -> Matrix:
        if not blocks and self.scaling:
            return gather_scaled(self.data.X, rows, np.diff(starts), *self.scaling)
        blocks = blocks or [*map(self.features, itertools.count(), np.split(rows, starts[1:-1]))]
        if any(map(sparse.issparse, blocks)):
            return normalise(sparse.vstack(blocks, format="csr"))
        return frozen(blocks[0] if len(blocks) == 1 else np.concatenate(blocks))

    def stacked(self, blocks: Sequence[Matrix] | None = None) -> Self:
        """Give each split rows of its own: those in `used`, as it sees them, or else `blocks`."""
        used = [self.used(s) for s in range(len(self.splits))]
        rows, starts = np.concatenate(used), _starts([*map(len, used)])
        numbers, middles = frozen(np.arange(len(rows)), np.intp), starts[1:] - self.splits.sizes
        tests = [numbers[a:b] for a, b in zip(middles, starts[1:], strict=True)]
        trains = [numbers[a:b] for a, b in zip(starts, middles, strict=False)]
        splits = Splits.of(len(rows), tests, trains if len(trains) > 1 else None)
        _, classes, targets, weights, origins = self.data
        targets = targets[self.splits.all_target_rows(used, rows)]
        targets[splits.test] = 0
        if weights is not None:
            weights = weights[rows]
            weights[splits.test] = 1.0
        data = CheckedData(
            self._stack_rows(rows, starts, blocks),
            classes,
            frozen(targets, targets.dtype),
            None if weights is None else frozen(weights),
            rows if origins is None else origins[rows],
        )
        return dataclasses.replace(self, data=data, splits=splits, scaling=None)

    def one_by_one(self) -> Iterator[Self]:
        """Yield each split as a plain table of its own."""
        return (self.take(np.array([s])).stacked() for s in range(len(self.splits)))
