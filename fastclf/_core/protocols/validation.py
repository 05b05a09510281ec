"""The protocol through which a classifier validates itself faster than by refitting.

An estimator inherits `Shortcuts` and overrides what it can. It only ever predicts held-out rows:
`model_selection` scores them, and sees to pipelines, sampling, processes and all that is declined.
A shortcut returns what ``clone(candidate).fit(X[train], y[train])`` would, or it declines.

Every splitter arrives as `Splits`, a flat list of held-out rows, so one compiled loop over splits
serves leave-one-out, enumerated and sampled leave-p-out, and folds. Very many splits arrive in
batches of some millions of held-out rows. Keep this module out of a compiled module's imports.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from fastclf._core.arrays import Array, Matrix

Candidate_co = TypeVar("Candidate_co", covariant=True)


class CheckedData(NamedTuple):
    """All the rows, already checked. Nothing here may be written to."""

    #: Finite float64, as `checks.normalise` returns it; CSR only if the estimator's tags accept
    #: it. For a pairwise estimator it is the square matrix of all the rows.
    X: Matrix
    classes: Array  #: Two or more, sorted. ``classes[codes]`` is y.
    codes: Array  #: Frozen intp.
    weights: Array | None  #: The `sample_weight` of `fit`, checked, if there is one.


@dataclasses.dataclass(frozen=True)
class Splits:
    """A batch of splits. Split s is to predict rows ``test[starts[s]:starts[s + 1]]``, never none.

    If `trains` is None, as for k-fold and leave-p-out, each split holds out distinct rows and
    trains on all the others, in ascending order. Otherwise split s trains on ``trains[s]``, in
    that order; those may repeat rows, omit rows, and include rows to be predicted.
    """

    n_rows: int
    test: Array  #: Frozen intp, in no particular order within a split.
    starts: Array  #: Frozen intp, one longer than the number of splits.
    trains: Sequence[Array] | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def p(self) -> int | None:
        """How many rows each split holds out, if all alike do and train on the rest; else None.

        Then ``test.reshape(-1, p)`` has one split a row. They need not be all the combinations.
        """
        sizes = np.diff(self.starts)
        return int(sizes[0]) if self.trains is None and (sizes == sizes[0]).all() else None

    def held_out(self, split: int) -> Array:
        """Return the rows that one split predicts."""
        return self.test[self.starts[split] : self.starts[split + 1]]

    def train(self, split: int) -> Array:
        """Return one split's training rows, in order. This takes O(n): not for leave-one-out."""
        if self.trains is not None:
            return self.trains[split]
        kept = np.ones(self.n_rows, bool)
        kept[self.held_out(split)] = False
        return np.flatnonzero(kept)


class FitGroup(NamedTuple, Generic[Candidate_co]):
    """What to predict. Every split trains on some weight of every class in ``data.classes``."""

    data: CheckedData
    splits: Splits
    #: Unfitted estimators with valid parameters, alike but for those in `_shared_parameters`,
    #: in no particular order. Do not change or fit them: clone them.
    candidates: Sequence[Candidate_co]
    #: Some of "predict", "decision_function" and "predict_proba", which the candidates have.
    outputs: frozenset[str]
    progress: Callable[[float], None]  #: Takes the fraction done so far. Calling it is optional.


class HeldOutPredictions(NamedTuple):
    """What the refitted models would have said."""

    #: For each of ``fits.outputs``, one array for each candidate (or all stacked in one array),
    #: with one row for each entry of ``splits.test``, shaped as that method returns it.
    #: "predict" holds positions in ``data.classes``, of any integer type, and not labels.
    outputs: dict[str, Any]
    #: True where the outputs mean nothing and the split must be refitted: ill conditioning, too
    #: few rows, no convergence. It is broadcast to the shape (candidates, splits).
    declined: Array | bool = False
    #: "refit" if no work was shared between splits or candidates, other than a warm start.
    #: "update" is reported as "enumeration" when the splits are all those of leave-p-out, p > 1.
    method: Literal["update", "refit"] = "update"


class Shortcuts:
    """Base of the classifiers that have shortcuts. Their `score` must be the accuracy.

    Returning None declines the whole group, and so does raising ValueError: the refit then raises
    its own error, under the caller's `error_score`. Decline too where a shortcut would be slower
    than refitting. Shortcuts run on fastclf's threads, and start no process.

    A subclass from outside this package may have changed anything, so it is always refitted,
    unless its own body defines `_predict_splits`.
    """

    #: Candidates of a grid that differ only in these parameters arrive in one group.
    _shared_parameters: ClassVar[frozenset[str]] = frozenset()

    def _predict_splits(self, fits: FitGroup[Self]) -> HeldOutPredictions | None:
        """Predict the held-out rows of every split for every candidate. `self` is the first.

        A split that was declined, or that loses a class, or that follows the other steps of a
        pipeline, is offered again as a group of one split if there are several candidates. So a
        setting that is estimated anew for each split can still share work within the split.
        """
        return None

    def _leave_p_out_confusion(self, data: CheckedData, p: int) -> Array | None:
        """Return the mean confusion matrix of all C(n, p) splits, from a closed form.

        Rows are true classes, and the entries sum to p, where 1 <= p < n. The splits that lose a
        class count like the others. The parameters are valid, and ``data.weights`` is None.
        """
        return None
