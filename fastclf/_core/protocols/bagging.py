"""The two things that an estimator can tell bagging, which knows no estimator class.

Both are optional. Without them, each member is fitted on copies of the rows that it drew, in the
order of the training rows: ``rows = np.repeat(np.arange(n), counts[member])``. A hook may only
give the same answer sooner.
"""

from typing import Protocol, runtime_checkable

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.trust import vouches_for


@runtime_checkable
class WeighsCopies(Protocol):
    """An estimator whose `fit` may take the counts of a sample as `sample_weight`."""

    def _weight_equals_copy(self) -> bool:
        """Say whether, with these parameters, weight w gives the model of w copies of the row.

        Say no if the order of the rows matters, or if `fit` splits its own data.
        """


@runtime_checkable
class SharesBags(Protocol):
    """An estimator that, fitted once on all rows, can answer for any sample of them."""

    def _shares_bags(self) -> bool:
        """Say whether `_bagged_proba` is exact with these parameters. Asked before `fit`."""

    def _bagged_proba(self, X: Matrix | None, counts: Array) -> Array:
        """Sum the members' `predict_proba`, with one column for each of this model's `classes_`.

        `counts` is frozen uint8 of shape (n_training_rows, n_members): how many times each member
        drew each row. A sample may be a small or lopsided part of the rows, and may lack a class.
        Raise what a member would raise, as for a sample with fewer rows than `n_neighbors`.

        `X` is a checked array or CSR matrix of any numeric type. If it is None, the queries are
        the training rows, and the sum for row i is over the members with ``counts[i] == 0``.
        """


def weight_equals_copy(estimator: object) -> bool:
    """Ask an estimator that may not be a `WeighsCopies`."""
    trusted = vouches_for(estimator, "_weight_equals_copy")
    return trusted and isinstance(estimator, WeighsCopies) and estimator._weight_equals_copy()


def shares_bags(estimator: object) -> bool:
    """Ask an estimator that may not be a `SharesBags`."""
    trusted = vouches_for(estimator, "_shares_bags")
    return trusted and isinstance(estimator, SharesBags) and estimator._shares_bags()
