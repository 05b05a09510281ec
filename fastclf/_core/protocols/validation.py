"""The protocol through which an estimator validates itself faster than by refitting.

Every kind of validation is a list of fits. `model_selection` groups those that can share work, and
hands each group to the estimator, which only ever predicts held-out rows: scores, pipelines and
processes are not its concern. It returns what ``clone(candidate).fit(X[train], y[train])`` would,
or it leaves that fit out, to be refitted. Keep this module out of a compiled module's imports.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import CheckedData, SplitTable

Candidate_co = TypeVar("Candidate_co", covariant=True)
#: "refit" if fits ran one by one as `fit` runs them, on rows that were only gathered for them.
Method = Literal["update", "refit"]


class HeldOutPredictions(NamedTuple):
    """What one candidate's refitted models would have said. `FitGroup.predictions` makes it."""

    candidate_id: int
    split_ids: Array
    outputs: dict[str, Array]
    method: Method


@dataclasses.dataclass(frozen=True)
class FitGroup(SplitTable, Generic[Candidate_co]):
    """Every candidate on every split of a table.

    Each split predicts some row. For a classifier, there are two classes or more, and each split
    trains on some weight of every one. The rows are CSR only if the estimator's tags accept that.
    """

    #: Unfitted estimators with valid parameters, alike but for those in `_shared_parameters`,
    #: in no particular order. Do not change or fit them: clone them.
    candidates: Sequence[Candidate_co]
    candidate_ids: Sequence[int]
    #: Some of "predict", "decision_function" and "predict_proba", which the candidates have.
    outputs: frozenset[str]
    #: The machine epsilon of the type in which a refit's steps would work, if `rounded`.
    epsilon: float

    def for_candidates(self, positions: Sequence[int]) -> Self:
        """Keep the candidates at these positions."""
        ids = [self.candidate_ids[c] for c in positions]
        candidates = [self.candidates[c] for c in positions]
        return dataclasses.replace(self, candidates=candidates, candidate_ids=ids)

    def plain_groups(self) -> Iterator[Self]:
        """Yield the same fits in groups that are each `is_plain`."""
        return iter([self]) if self.is_plain else self.one_by_one()

    def predictions(
        self,
        candidate: int,
        outputs: dict[str, Array],
        declined: Array | bool = False,
        method: Method = "update",
    ) -> HeldOutPredictions:
        """Wrap up the outputs of the candidate at this position, for all the splits.

        Each output has one row for each entry of ``splits.test``, shaped as its method returns it.
        A classifier's "predict" holds positions in ``data.classes``, of any integer type.
        `declined` marks the splits whose outputs mean nothing: ill conditioning, no convergence.
        """
        ids = self.split_ids
        if np.any(declined):
            kept = ~np.broadcast_to(declined, len(ids))
            rows = np.repeat(kept, self.splits.sizes)
            ids, outputs = ids[kept], {name: values[rows] for name, values in outputs.items()}
        return HeldOutPredictions(self.candidate_ids[candidate], ids, outputs, method)


class Shortcuts:
    """Base of the estimators that have shortcuts. Their `score` must be the accuracy, or R^2.

    Leave out the fits for which a shortcut would be slower than refitting. Raising ValueError
    leaves out all that remain: the refit then raises its own error, under the caller's
    `error_score`. Shortcuts run on fastclf's threads, and start no process.

    A subclass from outside this package may have changed anything, so it is always refitted,
    unless its own body defines `_predict_splits`.
    """

    #: Candidates of a grid that differ only in these parameters arrive in one group.
    _shared_parameters: ClassVar[frozenset[str]] = frozenset()

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterable[HeldOutPredictions]:
        """Yield predictions, for each fit at most once. `self` is the first candidate.

        Each item is scored and dropped at once, and moves the progress bar, at a cost of some
        tens of microseconds. So yield large batches of splits, one candidate at a time.
        """
        return ()

    def _leave_p_out_confusion(self, data: CheckedData, p: int) -> Array | None:
        """Return the mean confusion matrix of all C(n, p) splits, from a closed form.

        Rows are true classes, and the entries sum to p, where 1 <= p < n. The splits that lose a
        class count like the others. The parameters are valid, and ``data.weights`` is None.
        """
        return None
