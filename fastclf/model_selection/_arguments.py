"""What the arguments that the public functions share may be."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from fastclf._core.internals.sklearn import HasMethods, Interval, StrOptions, validate_params

F = TypeVar("F", bound=Callable[..., Any])

SPLIT_LIMIT = [Interval(Integral, 1, None, closed="left")]

_ALLOWED = {
    "estimator": [HasMethods("fit")],
    "X": ["array-like", "sparse matrix"],
    "y": ["array-like", "sparse matrix", None],
    "groups": ["array-like", None],
    "cv": ["cv_object"],
    "n_jobs": [Integral, None],
    "verbose": ["verbose"],
    "params": [dict, None],
    "pre_dispatch": [Integral, str, None],
    "return_train_score": ["boolean"],
    "return_estimator": ["boolean"],
    "return_indices": ["boolean"],
    "error_score": [StrOptions({"raise"}), Real],
    "method": [StrOptions({"predict", "predict_proba", "predict_log_proba", "decision_function"})],
    "training_accuracy": ["boolean"],
    "max_splits": SPLIT_LIMIT,
    "n_samples": [Interval(Integral, 2, None, closed="left"), None],
    "n_permutations": [Interval(Integral, 1, None, closed="left")],
    "train_sizes": ["array-like"],
    "exploit_incremental_learning": ["boolean"],
    "shuffle": ["boolean"],
    "return_times": ["boolean"],
    "param_name": [str],
    "param_range": ["array-like"],
    "random_state": ["random_state"],
}


def checked(function: F) -> F:
    """Refuse an argument of the wrong kind, by name."""
    return cast(F, validate_params(_ALLOWED, prefer_skip_nested_validation=False)(function))
