"""One-against-one: a dual problem for each pair of classes, and the model that they add up to."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._predict.decision_function import KernelDecision
from fastclf.svm._predict.probability import fit_pairs
from fastclf.svm._smo.dual_problem import BLOCK, DualBatch, DualSolutions
from fastclf.svm._smo.solver import SmoSolver

PLATT_FOLDS = 5
#: Takes a pair's two classes, and gives the fold that holds out each of their rows, or -1 for none.
PairFolds = Callable[[int, int], Array]


def class_rows(codes: Array, weights: Array, n_classes: int) -> list[Array]:
    """List the rows of each class that have weight."""
    keys = np.where(weights > 0, codes, n_classes).astype(np.min_scalar_type(n_classes))
    order, ends = keys.argsort(kind="stable"), np.bincount(keys, minlength=n_classes).cumsum()
    return [order[start:end] for start, end in itertools.pairwise([0, *ends[:n_classes]])]


class OneVsOne:
    """The pairs of some classes, in LIBSVM's order. A pair's first class is its positive one.

    With `nu`, the problems are those of `NuSVC`, and the bounds are the rows' weights.
    """

    def __init__(self, groups: list[Array], nu: float = 0.0) -> None:
        self.nu = nu
        self.groups, self._members = groups, np.concatenate(groups)
        self._counts = np.array(list(map(len, groups)))
        self._ends, codes = self._counts.cumsum(), np.arange(len(groups))
        #: The two classes of each pair.
        self.classes = np.argwhere(codes[:, None] < codes)

    def __len__(self) -> int:
        return len(self.classes)

    def batch(self, bounds: Array, problems: Array) -> DualBatch:
        """Set up problems by number: ``s * len(self) + pair`` has each row's C in `bounds[s]`."""
        sets, pairs = np.divmod(problems, len(self))
        sides = self.classes[pairs].ravel()
        counts = self._counts[sides]
        ends = counts.cumsum()
        rows = self._members[(self._ends[sides] - ends).repeat(counts) + np.arange(ends[-1])]
        starts = np.concatenate(([0], ends[1::2]))
        target = (1.0 - 2 * (np.arange(len(sides)) & 1)).repeat(counts)
        places = (
            rows if len(bounds) == 1 else rows + (sets * bounds.shape[1]).repeat(np.diff(starts))
        )
        signed = target * bounds.take(places)
        boxes = np.minimum(signed, 0), np.maximum(signed, 0)
        if not self.nu:
            return DualBatch.at_zero(starts, rows, target, *boxes)
        batch = DualBatch.at_zero(starts, rows, np.zeros(len(rows)), *boxes)
        return batch._replace(nu=self.nu, two_sided=True, unit_margin=True)

    def batches(self, bounds: Array, room: float) -> Iterator[DualBatch]:
        """Set up every pair for each line of `bounds`, in batches of about `room` variables."""
        sizes = self._counts[self.classes].sum(axis=1)
        # A small problem gets as large a working set as the others in its batch.
        ends = np.tile(sizes.clip(min(sizes.max(), BLOCK) // 2), len(bounds)).cumsum()
        first = 0
        while first < len(ends):
            stop = max(
                first + 1, int(ends.searchsorted(room + (first and ends[first - 1]), "right"))
            )
            yield self.batch(bounds, np.arange(first, stop))
            first = stop

    def gather(self, solutions: DualSolutions) -> tuple[Array, Array, Array]:
        """Return the support vectors' rows, their count by class, and LIBSVM's coefficients."""
        columns = np.zeros(self._members.max() + 1, np.intp)
        columns[solutions.rows] = 1
        used = columns[self._members]
        support = self._members[used > 0]
        columns[support] = np.arange(len(support))
        first, second = self.classes.repeat(solutions.counts, axis=0).T
        counts = np.add.reduceat(used, self._ends - self._counts)
        in_first = columns[solutions.rows] < counts.cumsum()[first]
        lines = np.where(in_first, second - 1, first)
        coefficients = np.zeros((len(self.groups) - 1, len(support)))
        coefficients[lines, columns[solutions.rows]] = solutions.beta
        return support, counts.astype(np.int32), coefficients

    def decision(self, space: KernelSpace, solutions: DualSolutions) -> KernelDecision:
        """Return the model that the solutions make, on the space that they were solved on."""
        return KernelDecision(space, *self.gather(solutions), solutions.intercepts)


def stratified_folds(counts: Array, random: np.random.RandomState) -> PairFolds:
    """Deal each class's rows to the folds. A class of one row stays in every training set."""
    folds = [random.permutation(n) % PLATT_FOLDS if n > 1 else np.full(n, -1) for n in counts]
    return lambda first, second: np.concatenate([folds[first], folds[second]])


def platt_sigmoids(
    solver: SmoSolver, pairs: OneVsOne, bounds: Array, weights: Array, folds_of: PairFolds
) -> Array:
    """Fit each pair's sigmoid to its values under 5-fold cross-validation."""
    step = max(1, int(solver.room / PLATT_FOLDS / solver.size))
    sigmoids = []
    for first in range(0, len(pairs), step):
        chosen = np.arange(first, min(first + step, len(pairs)))
        folds = np.concatenate([*itertools.starmap(folds_of, pairs.classes[chosen])])
        batch = pairs.batch(bounds[None], np.tile(chosen, PLATT_FOLDS))
        positive = batch.upper[: len(folds)] > 0
        absent = (folds == np.arange(PLATT_FOLDS)[:, None]).ravel()
        batch.lower[absent] = batch.upper[absent] = 0
        values = batch.values(solver.optimise(batch).intercepts).reshape(PLATT_FOLDS, -1)
        held_out = values[np.maximum(folds, 0), np.arange(len(folds))]
        starts, rows = batch.starts[: len(chosen) + 1], batch.rows[: len(folds)]
        sigmoids.append(fit_pairs(starts, held_out, positive, weights[rows]))
    return np.hstack(sigmoids)
