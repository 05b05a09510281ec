"""A report on a classifier, over any number of splits."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import LeavePOut
from sklearn.utils import check_random_state, column_or_1d

from fastclf._core.threads.limits import limit_threads
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.candidates import make_candidate
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS, check_count, sample
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.run import RunOptions, run
from fastclf.model_selection._engine.shortcuts import whole_data
from fastclf.model_selection._evaluation import Evaluation
from fastclf.model_selection._scoring.confusion_totals import (
    ConfusionTotals,
    mean_auc,
    standard_error,
    total_confusion,
)


def _closed_form(inputs: ValidationInputs, estimator: Any, n_jobs: int | None) -> Evaluation | None:
    candidate = make_candidate(0, estimator, {}, inputs.metadata.fit)
    if (data := whole_data(inputs, candidate)) is None or data.weights is not None:
        return None
    with limit_threads(n_jobs):
        confusion = candidate.last.estimator._leave_p_out_confusion(data, inputs.cv_splits.width)
    if confusion is None:
        return None
    return Evaluation(data.classes, confusion, inputs.cv_splits.count, "closed form")


def _split_by_split(
    inputs: ValidationInputs, estimator: Any, options: RunOptions, sampled: bool
) -> Evaluation:
    assert inputs.labels is not None
    count, pooled = inputs.cv_splits.count, inputs.cv_splits.width == 1
    validated = run(inputs, ConfusionTotals(pooled), estimator, options)
    sums = [result.value for result in validated.results]
    confusion, auc = total_confusion(sums, len(inputs.labels.classes)) / count, mean_auc(sums)
    return Evaluation(
        inputs.labels.classes,
        confusion,
        count,
        "sampled" if sampled else validated.method,
        validated.n_refits,
        auc,
        auc_pooled=pooled and auc is not None,
        standard_error=standard_error(sums, confusion, count) if sampled else None,
    )


def _training_accuracy(inputs: ValidationInputs, estimator: Any) -> float:
    model = clone(estimator)
    model.fit(inputs.X, inputs.y, **inputs.metadata.fit)
    return float(np.mean(np.ravel(model.predict(inputs.X)) == np.asarray(inputs.y)))


@checked
def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    params: dict[str, Any] | None = None,
    training_accuracy: bool = False,
    max_splits: int = MAX_SPLITS,
    n_samples: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Evaluation:
    """Cross-validate a classifier, and report its accuracy, errors by class and AUC.

    With ``cv=LeavePOut(p)``, nearest neighbours with uniform votes are evaluated in closed form,
    however many splits there are. A fit that fails raises its error.

    Parameters
    ----------
    estimator : classifier
        Any classifier, or a pipeline that ends in one. It is not changed.
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The rows.
    y : array-like of shape (n_rows,)
        Their labels.
    cv, groups, params, n_jobs, verbose
        As in `cross_validate`. Weights in `params` weigh the fits, not the report.
    training_accuracy : bool, default False
        Also fit on all the rows and score on them. A large gap shows overfitting.
    max_splits : int, default 1,000,000
        Refuse to go through more splits than this.
    n_samples : int, optional
        Draw this many of the splits at random, with replacement, and report a standard error.
    random_state : int or RandomState, optional
        Seeds those draws.

    Returns
    -------
    Evaluation
        The figures, and the method that gave them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclf.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> evaluate(KNeighborsClassifier(), X, y, cv=LeavePOut(30)).method
    'closed form'
    """
    if not is_classifier(estimator):
        raise ValueError(f"evaluate needs a classifier, and {type(estimator).__name__} is not one.")
    y = column_or_1d(y, warn=True) if np.ndim(y) != 1 else y
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, {}, groups, params))
    if inputs.labels is None:
        raise ValueError("Unknown label type: y must hold class labels, with none missing.")
    inputs.cv_splits = cv_splits = inputs.read(cv, max_splits)
    result = None
    if n_samples is not None:
        seed = int(check_random_state(random_state).randint(2**31))
        inputs.cv_splits = sample(cv_splits, int(n_samples), seed)
    elif type(cv) is not LeavePOut or (result := _closed_form(inputs, estimator, n_jobs)) is None:
        check_count(cv_splits, max_splits)
    if result is None:
        result = _split_by_split(
            inputs, estimator, RunOptions(n_jobs, verbose), n_samples is not None
        )
    if training_accuracy:
        return dataclasses.replace(result, training_accuracy=_training_accuracy(inputs, estimator))
    return result
