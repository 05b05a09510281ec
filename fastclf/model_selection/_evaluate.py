"""A report on a classifier, over any number of splits."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import LeavePOut
from sklearn.utils import check_random_state, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.threads.limits import limit_threads
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.candidates import make_candidates
from fastclf.model_selection._engine.cv_splits import (
    MAX_SPLITS,
    CvSplits,
    ListedSplits,
    check_count,
    sample,
)
from fastclf.model_selection._engine.groups import accepts
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.results import SplitResults
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._evaluation import Evaluation
from fastclf.model_selection._scoring.confusion_totals import (
    ConfusionTotals,
    Sums,
    mean_auc,
    standard_error,
    total_confusion,
)
from fastclf.model_selection._scoring.jackknife import Jackknife, overlap_factor, share


def _closed_form(
    inputs: ValidationInputs, estimator: Any, cv_splits: CvSplits, n_jobs: int | None
) -> Evaluation | None:
    (candidate,) = make_candidates(estimator, [{}], inputs.metadata.fit)
    if candidate.transformers or candidate.grouped_from is None:
        return None
    model, data = candidate.last.estimator, inputs.checked(candidate.last)
    if data is None or data.weights is not None or not accepts(model, data.X):
        return None
    with limit_threads(n_jobs):
        confusion = model._leave_p_out_confusion(data, cv_splits.width)
    if confusion is None:
        return None
    return Evaluation(data.classes, confusion, cv_splits.count, "closed form")


def _interval(
    inputs: ValidationInputs, cv_splits: CvSplits, sums: Sequence[Sums]
) -> tuple[float, float]:
    """Bound the accuracy. A row is one piece of evidence, however many splits predict it."""
    assert inputs.labels is not None
    hits, counts = np.zeros((2, inputs.n_rows), np.int64)
    for part in sums:
        np.add.at(counts, part.rows, 1)
        np.add.at(hits, part.rows[inputs.labels.codes[part.rows] == part.predicted], 1)
    n_train: float = inputs.n_rows - cv_splits.width
    if isinstance(cv_splits, ListedSplits):
        n_train = cv_splits.splits.train_sizes.mean()
    units = np.arange(inputs.n_rows)
    if (groups := inputs.metadata.split.get("groups")) is not None:
        units = np.unique(np.ravel(groups), return_inverse=True)[1]
    factor = overlap_factor(cv_splits.count, int(np.count_nonzero(counts)), n_train)
    return Jackknife(units, counts, factor).interval(share(hits, counts))


def _in_order(results: Sequence[SplitResults]) -> tuple[Array, ...]:
    """Return the hits, sizes, rows and predictions of the splits, which may end in any order."""
    ids = np.concatenate([result.ids for result in results])
    parts = ((r.value.hits, r.value.sizes, r.value.rows, r.value.predicted) for r in results)
    hits, sizes, rows, predicted = map(np.concatenate, zip(*parts, strict=True))
    if (ids[1:] > ids[:-1]).all():
        return hits, sizes, rows, predicted
    by_split, by_row = ids.argsort(), np.repeat(ids, sizes).argsort(kind="stable")
    return hits[by_split], sizes[by_split], rows[by_row], predicted[by_row]


def _split_by_split(
    inputs: ValidationInputs,
    estimator: Any,
    cv_splits: CvSplits,
    options: RunOptions,
    sampled: bool,
) -> Evaluation:
    assert inputs.labels is not None
    count, pooled = cv_splits.count, cv_splits.width == 1
    with Validation(options) as validation:
        results = validation.run(inputs, ConfusionTotals(pooled), estimator, cv_splits)
    sums = [result.value for result in results]
    confusion, auc = total_confusion(sums, len(inputs.labels.classes)) / count, mean_auc(sums)
    hits, sizes, rows, predicted = _in_order(results)
    return Evaluation(
        inputs.labels.classes,
        confusion,
        count,
        "sampled" if sampled else validation.method,
        validation.n_refits,
        auc,
        auc_pooled=pooled and auc is not None,
        standard_error=standard_error(hits, sizes) if sampled else None,
        interval=_interval(inputs, cv_splits, sums),
        split_scores=hits / sizes,
        _predicted=(sizes, rows, predicted),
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
    """Cross-validate a classifier, and report its accuracy and interval, errors by class and AUC.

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
        As in `cross_validate`. Weights in `params` weigh the fits, not the report. With `groups`,
        the interval resamples whole groups.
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
    cv_splits = inputs.read(cv, max_splits)
    result, options = None, RunOptions(n_jobs, verbose)
    if n_samples is not None:
        seed = int(check_random_state(random_state).randint(2**31))
        result = _split_by_split(
            inputs, estimator, sample(cv_splits, int(n_samples), seed), options, True
        )
    elif type(cv) is LeavePOut:
        result = _closed_form(inputs, estimator, cv_splits, n_jobs)
    if result is None:
        check_count(cv_splits, max_splits)
        result = _split_by_split(inputs, estimator, cv_splits, options, False)
    if training_accuracy:
        return dataclasses.replace(result, training_accuracy=_training_accuracy(inputs, estimator))
    return result
