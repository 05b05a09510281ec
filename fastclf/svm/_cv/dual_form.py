"""One layout for the dual problem of every kernel SVM.

A problem has two *sides*. Each is a list of rows, whose variables lie between 0 and a bound: above
zero on the first side, and below on the second. A classifier has a side for each class, and a
problem for each pair. A regressor has all its rows on both, and a one-class model on the first.
"""

from typing import NamedTuple

from fastclf._core.arrays import Array
from fastclf.svm._smo.dual_problem import IndexLists


class DualForm(NamedTuple):
    """What an estimator's parameters make of that layout. The last three are `DualBatch`'s."""

    C: float = 1.0
    margin: float = 0.0  #: Added to the targets on the first side, and taken off on the second.
    nu: float = 0.0
    two_sided: bool = False
    unit_margin: bool = False


class Sides(NamedTuple):
    """The variables of some splits. Split s's side k is list ``s * n_sides + k`` of `rows`."""

    rows: IndexLists
    weights: Array  #: Of each item.
    targets: Array  #: Likewise; 0 but for a regressor.
