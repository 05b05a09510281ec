"""A grid search whose candidates share work."""

import time
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import (
    best_index,
    check_parameters,
    check_refit,
    constraints_of,
    has_callbacks,
    takes_sample_weight,
)
from fastclf.model_selection._arguments import SPLIT_LIMIT
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS, check_count
from fastclf.model_selection._engine.inputs import (
    Metadata,
    ValidationInputs,
    route,
    routing_enabled,
)
from fastclf.model_selection._engine.run import RunOptions, run
from fastclf.model_selection._scoring.scores import Scores, is_multimetric


def _parameter_column(settings: Sequence[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """List one parameter's values, masked for the candidates that do not set it."""
    values = {i: setting[name] for i, setting in enumerate(settings) if name in setting}
    numeric = all(isinstance(v, int | float | np.number | np.bool_) for v in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(settings), dtype)
    for i, value in values.items():
        column[i] = value
    return column


def _ranks(means: Array) -> Array:
    """Rank from the best down. Ties share the better rank, and NaN comes last."""
    return (np.searchsorted(np.sort(-means), -means) + 1).astype(np.int32)


def _summarise(key: str, values: Array) -> dict[str, Array]:
    means = values.mean(axis=1)
    summary = {f"mean_{key}": means, f"std_{key}": values.std(axis=1)}
    side = key.partition("_")[0]
    if side not in ("test", "train"):
        return summary
    if not np.isfinite(means).all():
        warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=2)
    splits = {f"split{i}_{key}": column for i, column in enumerate(values.T)}
    return splits | summary | ({f"rank_{key}": _ranks(means)} if side == "test" else {})


def _format(table: dict[str, Array], settings: list[dict[str, Any]]) -> dict[str, Any]:
    fit_time, score_time, *scores = (_summarise(key, values) for key, values in table.items())
    names = dict.fromkeys(name for setting in settings for name in setting)
    results: dict[str, Any] = fit_time | score_time
    results |= {f"param_{name}": _parameter_column(settings, name) for name in names}
    results["params"] = settings
    for summary in scores:
        results |= summary
    return results


def _takes_weights(scorer: Any) -> bool:
    if not (takes := takes_sample_weight(scorer)):
        warnings.warn(f"The scoring {scorer} does not support sample_weight.", stacklevel=2)
    return takes


class GridSearchCV(model_selection.GridSearchCV):
    """Validate every combination of parameters, and refit the best on all the rows.

    The parameters, attributes and results are scikit-learn's. Candidates share work where their
    estimator has a shortcut, and the steps that pipelines have in common are fitted once for
    each split.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline.
    param_grid : dict or list of dict
        The values to try for each parameter.
    refit : bool, str or callable, default True
        Whether to fit the best candidate on all the rows. With several metrics, the name of the
        one that decides. A callable takes `cv_results_` and returns the best index.
    scoring, n_jobs, cv, verbose, pre_dispatch, error_score, return_train_score, max_splits
        As in `cross_validate`.

    Attributes
    ----------
    cv_results_ : dict
        One column for each parameter, split and summary, with one entry for each candidate.
    best_estimator_, best_params_, best_score_, best_index_
        The winner. Of candidates that tie, it is the first.
    scorer_, multimetric_, n_splits_, refit_time_
        As in scikit-learn.
    method_ : {"update", "enumeration", "refit"}
        How the candidates were validated: "refit" if no shortcut applied to any of them.
    n_refits_ : int
        How many pairs of a candidate and a split were fitted one by one.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **constraints_of(model_selection.GridSearchCV),
        "max_splits": SPLIT_LIMIT,
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        max_splits: int = MAX_SPLITS,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.max_splits = max_splits

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,), optional
            Their targets.
        **params
            ``groups`` goes to the splitter, and the rest to the estimator's `fit`.
            ``sample_weight`` weighs the scores as well.

        Returns
        -------
        self
        """
        check_parameters(self)
        if has_callbacks(self):
            raise ValueError("fastclf's GridSearchCV has no callbacks. Use verbose=True instead.")
        scores = Scores(self.estimator, self.scoring, self.error_score, self.return_train_score)
        if is_multimetric(self.scoring):
            check_refit(self, scores.scorers)
        if not (settings := list(model_selection.ParameterGrid(self.param_grid))):
            raise ValueError("param_grid has no candidates.")
        inputs = ValidationInputs(self.estimator, X, y, self._route(scores, params))
        inputs.cv_splits = cv_splits = inputs.read(self.cv, self.max_splits)
        check_count(cv_splits, self.max_splits)
        options = RunOptions(self.n_jobs, self.verbose, self.pre_dispatch)
        validated = run(inputs, scores, self.estimator, options, settings)
        table = scores.tabulate(validated.results, (len(settings), cv_splits.count))
        self._choose(table, settings)
        self.scorer_ = scores.scorers.get(None, scores.scorers)
        self.n_splits_, self.method_, self.n_refits_ = cv_splits.count, *validated[1:]
        if self.refit:
            self._refit_best(inputs)
        return self

    def _route(self, scores: Scores, params: dict[str, Any]) -> Metadata:
        if routing_enabled():
            return route(self.estimator, self.cv, scores.scorers, None, params)
        groups, weights = params.pop("groups", None), params.get("sample_weight")
        weighted = {
            name: {"sample_weight": weights}
            for name, scorer in scores.scorers.items()
            if weights is not None and _takes_weights(scorer)
        }
        return Metadata(params, {"groups": groups}, weighted)

    def _choose(self, table: dict[str, Array], settings: list[dict[str, Any]]) -> None:
        metrics = [key.removeprefix("test_") for key in table if key.startswith("test_")]
        self.multimetric_ = is_multimetric(self.scoring) or metrics != ["score"]
        if self.multimetric_:
            check_refit(self, metrics)
        self.cv_results_ = _format(table, settings)
        if self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = best_index(self, metric)
            self.best_params_ = settings[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]

    def _refit_best(self, inputs: ValidationInputs) -> None:
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        targets, started = () if inputs.y is None else (inputs.y,), time.perf_counter()
        model.fit(inputs.X, *targets, **inputs.metadata.fit)
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - started
        forget(self, "feature_names_in_")
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
