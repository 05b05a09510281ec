"""One score for each split."""

from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS, CvSplits
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._scoring.scores import Scores, single_metric


class Results(dict[str, Any]):
    """scikit-learn's dictionary. How it was computed is in attributes, so no key is added."""

    method: str
    n_refits: int


def _indices(cv_splits: CvSplits) -> dict[str, tuple[Array, ...]]:
    splits = cv_splits.take(np.arange(cv_splits.count))
    return {
        "train": tuple(np.array(splits.train(s)) for s in range(len(splits))),
        "test": tuple(np.array(splits.held_out(s)) for s in range(len(splits))),
    }


@checked
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    max_splits: int = MAX_SPLITS,
) -> Results:
    """Score an estimator on each split, by one metric or several.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline. It is not changed.
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The rows.
    y : array-like of shape (n_rows,), optional
        Their targets.
    groups : array-like of shape (n_rows,), optional
        For splitters that keep groups together.
    scoring : str, callable, list or dict, optional
        As in scikit-learn; by default the estimator's `score`. A name or the result of
        `make_scorer` can use a shortcut. Any other callable is given a refitted model.
    cv : int, splitter or iterable of (train, test), default 5
        A number means that many folds, stratified for a classifier.
    n_jobs : int, optional
        The cores to use; by default all, with refits in the calling thread. An active
        `joblib.parallel_config` decides where the work runs.
    verbose : int or bool, default 0
        Show a progress bar, and then the method that was used.
    params : dict, optional
        Arguments for `fit`. Those with an entry for each row are cut to the training rows.
    pre_dispatch : int or str, default "2*n_jobs"
        How many tasks joblib queues ahead.
    return_train_score : bool, default False
        Score the training rows too.
    return_estimator : bool, default False
        Return the fitted models, which means refitting.
    return_indices : bool, default False
        Return each split's rows.
    error_score : float or "raise", default nan
        The score of a split on which fitting or scoring fails.
    max_splits : int, default 1,000,000
        Refuse more splits than this. `evaluate` can sample them instead.

    Returns
    -------
    dict
        Arrays with one entry for each split: ``fit_time``, ``score_time``, ``test_score`` or
        ``test_<metric>``, and what else was asked for. Shared time is divided evenly. The
        attribute ``method`` is "update", "enumeration" or "refit", and ``n_refits`` counts the
        splits that were fitted one by one.
    """
    scores = Scores(estimator, scoring, error_score, return_train_score, keep=return_estimator)
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, scores.scorers, groups, params))
    cv_splits = inputs.read_all(cv, max_splits)
    with Validation(RunOptions(n_jobs, verbose, pre_dispatch)) as validation:
        scored = validation.run(inputs, scores, estimator, cv_splits)
    table = scores.tabulate(scored, (1, cv_splits.count))
    results = Results({key: table.pop(key)[0] for key in ("fit_time", "score_time")})
    results.method, results.n_refits = validation.method, validation.n_refits
    if return_estimator:
        by_split = sorted(scored, key=lambda result: result.ids[0])
        results["estimator"] = [clone(estimator) if p.error else p.value.model for p in by_split]
    if return_indices:
        results["indices"] = _indices(cv_splits)
    results.update({key: values[0] for key, values in table.items()})
    return results


@checked
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: float | str = np.nan,
    max_splits: int = MAX_SPLITS,
) -> Array:
    """Score an estimator on each split, by one metric.

    The parameters are those of `cross_validate`.

    Returns
    -------
    ndarray of shape (n_splits,)
        The score of each split.
    """
    results = cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring=single_metric(scoring, "cross_val_score"),
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
        max_splits=max_splits,
    )
    return np.asarray(results["test_score"])
