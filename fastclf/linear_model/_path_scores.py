"""Score every model of a path on one fold."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special
from sklearn.metrics import make_scorer

from fastclf._core.arrays import Array, Matrix
from fastclf._core.internals.sklearn import ScorerParts, response_methods
from fastclf._linear.path.models import decision_values
from fastclf.linear_model._logistic import LogisticRegression

_LEAST_LOG = float(np.log(np.finfo(np.float64).eps))  # Where scikit-learn's log loss clips.
_BATCH = 1 << 18  # Decision values that are scored together.


def _hits(scores: Array, codes: Array) -> Array:
    chosen = scores[..., 0] > 0 if scores.shape[2] == 1 else scores.argmax(axis=2)
    return np.asarray(chosen == codes[:, None])


def _log_likelihoods(scores: Array, codes: Array) -> Array:
    if scores.shape[2] == 1:
        logs = special.log_expit(scores[..., 0] * (2.0 * codes[:, None] - 1))
    else:
        logs = special.log_softmax(scores, axis=2)[np.arange(len(codes)), :, codes]
    return np.asarray(np.maximum(logs, _LEAST_LOG))


#: The scorers that are a mean over the rows, as functions of all the models' decision values.
ROW_SCORES: dict[str, Callable[[Array, Array], Array]] = {
    "accuracy": _hits,
    "neg_log_loss": _log_likelihoods,
}


def score_rows(name: str, X: Matrix, codes: Array, weights: Array, thetas: Array) -> Array:
    """Return one of the `ROW_SCORES` for each `theta`."""
    totals, batch = np.zeros(len(thetas)), max(256, _BATCH // thetas[:, 0].size)
    for first in range(0, len(codes), batch):
        rows = slice(first, first + batch)
        scores = decision_values(X[rows] if len(codes) > batch else X, thetas)
        totals += np.einsum("i,ij->j", weights[rows], ROW_SCORES[name](scores, codes[rows]))
    return totals / weights.sum()


def knowing_classes(scorer: Any, classes: Array) -> Any:
    """Tell a metric all the classes, if it takes them, because a fold may lack some."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    function, sign, options, _ = ScorerParts.of(scorer)
    if "labels" not in (accepted := inspect.signature(function).parameters):
        return scorer
    known: dict[str, Any] = {"labels": classes}
    if len(classes) == 2 and "pos_label" in accepted:
        known["pos_label"] = classes[-1]
    methods = response_methods(scorer)
    return make_scorer(
        function, greater_is_better=sign > 0, response_method=methods, **(known | options)
    )


def score_models(
    score: Callable[[Any], float], classes: Array, thetas: Array, Cs: Array
) -> list[float]:
    """Call a scorer with a `LogisticRegression` for each `theta`."""
    scores = []
    for theta, C in zip(thetas, Cs, strict=True):
        model = LogisticRegression(C=C)
        model.classes_, model.n_features_in_ = classes, len(theta) - 1
        model._set_parameters(theta)
        scores.append(score(model))
    return scores
