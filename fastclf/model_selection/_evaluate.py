"""A report on a classifier, over any number of splits."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import LeavePOut
from sklearn.utils import check_random_state, column_or_1d

from fastclf._core.limits import limit_threads
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._candidates import make_candidate
from fastclf.model_selection._engine import Options, run
from fastclf.model_selection._evaluation import Evaluation
from fastclf.model_selection._offers import whole_data
from fastclf.model_selection._schemes import MAX_SPLITS, check_count, sample
from fastclf.model_selection._study import Study, route
from fastclf.model_selection._tally import Tally, mean_auc, standard_error, total_confusion


def _closed_form(study: Study, estimator: Any, n_jobs: int | None) -> Evaluation | None:
    candidate = make_candidate(0, estimator, {}, study.metadata.fit)
    if (data := whole_data(study, candidate)) is None or data.weights is not None:
        return None
    with limit_threads(n_jobs):
        confusion = candidate.last.estimator._leave_p_out_confusion(data, study.scheme.width)
    if confusion is None:
        return None
    return Evaluation(data.classes, confusion, study.scheme.count, "closed form")


def _split_by_split(study: Study, estimator: Any, options: Options, sampled: bool) -> Evaluation:
    assert study.labels is not None
    count, pooled = study.scheme.count, study.scheme.width == 1
    outcome = run(study, Tally(pooled), estimator, options)
    sums = [piece.value for piece in outcome.pieces]
    confusion, auc = total_confusion(sums, len(study.labels.classes)) / count, mean_auc(sums)
    return Evaluation(
        study.labels.classes,
        confusion,
        count,
        "sampled" if sampled else outcome.method,
        outcome.n_refits,
        auc,
        auc_pooled=pooled and auc is not None,
        standard_error=standard_error(sums, confusion, count) if sampled else None,
    )


def _training_accuracy(study: Study, estimator: Any) -> float:
    model = clone(estimator)
    model.fit(study.X, study.y, **study.metadata.fit)
    return float(np.mean(np.ravel(model.predict(study.X)) == np.asarray(study.y)))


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
    study = Study(estimator, X, y, route(estimator, cv, {}, groups, params))
    if study.labels is None:
        raise ValueError("Unknown label type: y must hold class labels, with none missing.")
    study.scheme = scheme = study.read(cv, max_splits)
    result = None
    if n_samples is not None:
        seed = int(check_random_state(random_state).randint(2**31))
        study.scheme = sample(scheme, int(n_samples), seed)
    elif type(cv) is not LeavePOut or (result := _closed_form(study, estimator, n_jobs)) is None:
        check_count(scheme, max_splits)
    if result is None:
        result = _split_by_split(study, estimator, Options(n_jobs, verbose), n_samples is not None)
    if training_accuracy:
        return dataclasses.replace(result, training_accuracy=_training_accuracy(study, estimator))
    return result
