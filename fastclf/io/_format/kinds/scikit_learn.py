"""scikit-learn's pipeline and scalers, rebuilt from their public parameters and attributes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastclf.io._format.container import require
from fastclf.io._format.fields import FEATURES, Sizes, either, floats, instance, or_none
from fastclf.io._format.kind import Kind


def _count_for_each_feature(value: Any, sizes: Sizes) -> Any:
    return floats("features")(value, sizes).astype(value.dtype)


# A column that was always missing has NaN for its statistics.
_STATISTIC = floats("features", finite=False)
_SCALER = {
    **FEATURES,
    "n_samples_seen_": either(np.ndarray, _count_for_each_feature, instance(int, float)),
}


def _check_flags(model: Any, *names: str) -> None:
    require(all(type(getattr(model, name)) is bool for name in names), "a flag is not a boolean")


def _finish_standard(model: Any, _: Sizes) -> None:
    _check_flags(model, "copy", "with_mean", "with_std")
    require(model.mean_ is not None or not model.with_mean, "the scaler lacks its means")
    require(model.scale_ is not None or not model.with_std, "the scaler lacks its scales")
    # The scaler's own methods expect a NumPy number here.
    model.n_samples_seen_ = np.asarray(model.n_samples_seen_)[()]


def _check_steps(model: Any, _: Sizes) -> None:
    steps = model.steps
    pairs = all(type(step) in (tuple, list) and len(step) == 2 for step in steps)
    require(type(steps) in (tuple, list) and steps and pairs, "a pipeline's steps are malformed")
    for place, (name, step) in enumerate(steps, 1):
        skipped = step is None or (type(step) is str and step == "passthrough")
        usable = hasattr(step, "transform") or place == len(steps)
        require(type(name) is str, "a pipeline's step has no name")
        require(skipped or (isinstance(step, BaseEstimator) and usable), "a step is no transformer")


def _check_frozen(model: Any, _: Sizes) -> None:
    require(isinstance(model.estimator, BaseEstimator), "what is frozen is no estimator")


KINDS = [
    Kind("sklearn.frozen.FrozenEstimator", {}, _check_frozen),
    # Its `memory` is left behind: that names a folder of pickles, which a refit would run.
    Kind("sklearn.pipeline.Pipeline", {}, _check_steps, parameters=("steps", "verbose")),
    Kind(
        "sklearn.preprocessing.StandardScaler",
        {**_SCALER, **dict.fromkeys(("mean_", "var_", "scale_"), or_none(_STATISTIC))},
        _finish_standard,
        parameters=("copy", "with_mean", "with_std"),
    ),
    Kind(
        "sklearn.preprocessing.MaxAbsScaler",
        {**_SCALER, "max_abs_": _STATISTIC, "scale_": _STATISTIC},
        lambda model, _: _check_flags(model, "copy", "clip"),
        parameters=("copy", "clip"),
    ),
    Kind(
        "sklearn.tree.DecisionTreeClassifier",
        None,
        parameters=(
            *("criterion", "splitter", "max_depth", "max_features", "max_leaf_nodes", "ccp_alpha"),
            *("min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf"),
            *("min_impurity_decrease", "class_weight", "monotonic_cst", "random_state"),
        ),
    ),
]
