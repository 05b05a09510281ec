"""Searches and validation. Their estimators stay as the script made them, and fall back singly."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_regressor

from fastclf._core.protocols.trust import is_ours
from fastclf._interop.counterparts.base import (
    Counterpart,
    FunctionCounterpart,
    State,
    as_float32,
    is_float32,
    refuse,
)

# Only `fit` reads the last.
_ONLY_OURS = ("method_", "n_refits_", "pos_label_", "_checked_cv_orig")


def _within(value: Any) -> Iterator[Any]:
    """Yield the estimators in an estimator, or in a grid, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = list(value.get_params(deep=False).values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _within(item)


def _check_plain(estimators: Any) -> list[Any]:
    """Refuse routed metadata and callbacks. Return the estimators, and all those within them."""
    refuse(get_config()["enable_metadata_routing"], "metadata routing is enabled")
    parts = list(_within(estimators))
    refuse(any(hasattr(part, "_skl_callbacks") for part in parts), "an estimator has callbacks")
    return parts


def check_worthwhile(estimator: Any, grid: Any = None) -> None:
    """Refuse unless a model of ours is fitted, or candidates can share a pipeline's first steps."""
    parts = _check_plain([estimator, grid])
    shares_steps = grid is not None and len(getattr(estimator, "steps", ())) > 1
    refuse(not (shares_steps or any(map(is_ours, parts))), "none of its estimators runs on fastclf")


class MetaEstimator(Counterpart):
    """Ours inherit from scikit-learn's, so they have the same state and the same predictions."""

    methods = ()

    def state(self, ours: Any) -> State:
        return {name: v for name, v in super().state(ours).items() if name not in _ONLY_OURS}

    def prepare(self, theirs: Any, ours: Any) -> None:
        grid = getattr(theirs, "param_grid", getattr(theirs, "param_distributions", None))
        check_worthwhile(theirs.estimator, grid)


class HalvingSearch(MetaEstimator):
    experimental = True  # Its package lacks it until `sklearn.experimental` is asked.


class TunedThreshold(MetaEstimator):
    """scikit-learn's finds its positive class in its scorer, which a saved model may not have."""

    def state(self, ours: Any) -> State:
        scorer = ours._get_curve_scorer()
        scorer._kwargs = scorer._kwargs | {"pos_label": ours.pos_label_}
        return super().state(ours) | {"_curve_scorer": scorer}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        label = vars(ours).pop("_curve_scorer")._get_pos_label()
        ours.pos_label_ = theirs.classes_[1] if label is None else label

    def prepare(self, theirs: Any, ours: Any) -> None:
        """Take any estimator: scoring all the thresholds at once is a gain by itself."""
        _check_plain([theirs.estimator])
        unsorted = np.ndim(theirs.thresholds) and (np.diff(theirs.thresholds) < 0).any()
        refuse(unsorted, "the thresholds are out of order")


class Validation(FunctionCounterpart):
    def call(self, load: Any, arguments: State) -> Any:
        check_worthwhile(arguments["estimator"], arguments.get("param_range"))
        results = super().call(load, arguments)
        if not hasattr(results, "method"):
            return results
        # A subclass would bring fastclf into a pickle, and YAML refuses it.
        return dict(results) if isinstance(results, dict) else tuple(results)


def _final_model(model: Any) -> Any:
    """Return the estimator whose outputs a pipeline or a search passes on."""
    if hasattr(model, "steps"):
        return _final_model(model.steps[-1][1])
    return _final_model(model.estimator) if hasattr(model, "_run_search") else model


class Prediction(Validation):
    """Shortcuts predict in float64, whatever the rows were."""

    def call(self, load: Any, arguments: State) -> Any:
        predictions = super().call(load, arguments)
        last, X = _final_model(arguments["estimator"]), arguments["X"]
        if not (hasattr(last, "_replaced") and isinstance(predictions, np.ndarray)):
            return predictions
        counterpart, method = last._replaced.counterpart, arguments.get("method", "predict")
        if is_regressor(last):
            narrow = bool(counterpart.float32_state(last, X, arguments.get("y")))
        else:
            narrow = counterpart.float32_output(last, method, X, is_float32(X))
        return as_float32(predictions) if narrow else predictions


COUNTERPARTS = {
    "GridSearchCV": MetaEstimator(),
    "RandomizedSearchCV": MetaEstimator(),
    "HalvingGridSearchCV": HalvingSearch(),
    "HalvingRandomSearchCV": HalvingSearch(),
    "TunedThresholdClassifierCV": TunedThreshold(),
    "cross_val_predict": Prediction(),
    "*": Validation(),
}
