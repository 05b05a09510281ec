"""What fastclf uses of scikit-learn's private names.

scikit-learn also reads two private attributes that our estimators declare:
``_parameter_constraints`` and, for the names of a transformer's outputs, ``_n_features_out``.
"""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import BaseEstimator
from sklearn.callback._callback_support import callback_management_context
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import (
    HasMethods,
    Hidden,
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)
from sklearn.utils._sparse import _align_api_if_sparse as as_configured_sparse
from sklearn.utils.validation import _check_method_params as rows_of_params
from sklearn.utils.validation import _num_samples

__all__ = [
    "CALIBRATES_LOGITS",
    "LEGACY_PATH_ATTRIBUTES",
    "HasMethods",
    "Hidden",
    "Interval",
    "RealNotInt",
    "ScorerParts",
    "StrOptions",
    "as_configured_sparse",
    "begin_search",
    "best_index",
    "check_parameters",
    "check_refit",
    "check_steps",
    "constraints_of",
    "has_callbacks",
    "response_methods",
    "rows_of_params",
    "run_search",
    "safe_indexing",
    "search_classes",
    "takes_sample_weight",
    "validate_params",
]

#: Whether its calibration starts from the logits of `predict_proba`, not from the probabilities.
CALIBRATES_LOGITS = not sklearn.__version__.startswith("1.9.")
#: Whether its `LogisticRegressionCV` has, by default, attributes with an entry for each class.
LEGACY_PATH_ATTRIBUTES = sklearn.__version__.startswith("1.9.")


def constraints_of(estimator: Any) -> dict[str, Any]:
    """Return the rules that an estimator, or its class, declares for its parameters."""
    return getattr(estimator, "_parameter_constraints", {})


def check_parameters(estimator: Any) -> None:
    """Raise an error that names the first parameter to break its estimator's rules."""
    if not (constraints := constraints_of(estimator)):
        return
    cls: Any = type(estimator)
    if (defaults := _valid_defaults(cls)) is None:
        estimator._validate_params()
        return
    # Checking every parameter costs as much as a small fit, and most are at their defaults.
    values = ((name, getattr(estimator, name)) for name in defaults)
    changed = {name: value for name, value in values if value is not defaults[name]}
    validate_parameter_constraints(constraints, changed, cls.__name__)


@functools.lru_cache(maxsize=256)
def _valid_defaults(cls: Any) -> dict[str, Any] | None:
    """Return a class's defaults, unless one breaks its rules or the class has its own checks."""
    methods = ("get_params", "_validate_params")
    if any(getattr(cls, name, None) is not getattr(BaseEstimator, name) for name in methods):
        return None
    parameters = inspect.signature(cls.__init__).parameters
    defaults = {name: parameters[name].default for name in cls._get_param_names()}
    try:
        validate_parameter_constraints(constraints_of(cls), defaults, cls.__name__)
    except ValueError:
        return None
    return defaults


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))


def check_steps(pipeline: Any) -> None:
    pipeline._validate_steps()


def response_methods(scorer: Any) -> list[str]:
    """Name the methods that one of scikit-learn's scorers may call, in its order of preference."""
    return np.atleast_1d(scorer._response_method).tolist()


class ScorerParts(NamedTuple):
    """What `make_scorer` was given."""

    function: Callable[..., Any]
    sign: int
    options: dict[str, Any]
    pos_label: Any  #: From the options, or else the function's default.

    @classmethod
    def of(cls, scorer: Any) -> "ScorerParts":
        return cls(scorer._score_func, scorer._sign, scorer._kwargs, scorer._get_pos_label())


def takes_sample_weight(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


def check_refit(search: Any, metrics: Collection[str]) -> None:
    """Raise an error unless a search's `refit` says which of several metrics decides."""
    search._check_refit_for_multimetric(metrics)


def best_index(search: Any, metric: str, results: dict[str, Any]) -> int:
    """Pick the winner from a search's `cv_results_`."""
    return search._select_best_index(search.refit, metric, results)


def begin_search(search: Any, cv: Any, X: Any, y: Any, split_params: dict[str, Any]) -> None:
    """Set what `run_search` expects a search's `fit` to have set."""
    search._checked_cv_orig = cv
    search._n_samples_orig = _num_samples(X)
    search._check_input_parameters(X=X, y=y, split_params=split_params)
    search.n_splits_ = cv.get_n_splits(X, y, **split_params)


def run_search(search: Any, evaluate: Callable[..., dict[str, Any]]) -> None:
    """Let a search call `evaluate` with the candidates of each round."""
    if "callback_ctx" not in inspect.signature(search._run_search).parameters:
        search._run_search(evaluate)
        return
    with callback_management_context(search):
        search._run_search(evaluate, callback_ctx=search._init_callback_context(max_subtasks=1))


def search_classes() -> tuple[Any, Any, Any]:
    """Return the base of the searches, and the two halving searches, which are experimental."""
    from sklearn.model_selection import _search
    from sklearn.model_selection import _search_successive_halving as halving

    return _search.BaseSearchCV, halving.HalvingGridSearchCV, halving.HalvingRandomSearchCV
