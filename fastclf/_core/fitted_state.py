"""Structures that are built from a fitted model on first use, and how a fit is undone."""

import sys
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from fastclf._core.arrays import Array

T = TypeVar("T")

_kept: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


class derived(Generic[T]):  # noqa: N801
    """A cached property that is kept outside the estimator.

    So `predict` leaves the estimator's attributes alone, as scikit-learn requires, and nothing that
    depends on the processor is pickled or saved. The value must not refer to the estimator.
    """

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build

    def __get__(self, estimator: Any, owner: type | None = None) -> T:
        if estimator is None:
            return self  # type: ignore[return-value]
        values, name = _kept.setdefault(estimator, {}), self._build.__name__
        if name not in values:
            values[name] = self._build(estimator)
        return values[name]


def forget(estimator: Any, *attributes: str) -> None:
    """Drop all that was derived from an estimator, and those of these attributes that it has.

    A `fit` starts by forgetting what marks it as fitted, so that a failure leaves it unfitted.
    """
    _kept.pop(estimator, None)
    for name in attributes:
        vars(estimator).pop(name, None)


def unshared(estimator: Any, name: str) -> Array:
    """Return a fitted array to update in place: a copy, if anything else refers to it.

    A user who keeps `coef_` after each batch, or a view of it, must not see it change.
    """
    state, alone = vars(estimator), {name: np.empty(0)}
    if sys.getrefcount(state[name]) > sys.getrefcount(alone[name]):
        return np.array(state[name], np.float64, order="C")
    return np.require(state[name], np.float64, ["C", "OWNDATA", "WRITEABLE", "ENSUREARRAY"])


def copy_features(model: Any, wrapper: Any) -> None:
    """Give a meta-estimator what its fitted model has recorded about the columns."""
    for name in ("n_features_in_", "feature_names_in_"):
        vars(wrapper).pop(name, None)
        if hasattr(model, name):
            setattr(wrapper, name, getattr(model, name))
