"""Searches whose candidates share work. The candidates and the results are scikit-learn's."""

import time
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import clone

from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import (
    constraints_of,
    has_callbacks,
    run_search,
    search_classes,
)
from fastclf.model_selection._arguments import SPLIT_LIMIT
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._engine.search_rounds import (
    SearchRounds,
    search_metadata,
    search_scores,
)

BaseSearchCV, BaseHalvingGridSearchCV, BaseHalvingRandomSearchCV = search_classes()


class GroupedSearch(BaseSearchCV):  # type: ignore[misc, valid-type]
    """The `fit` of every search. As a second base, it comes just before scikit-learn's own."""

    max_splits = MAX_SPLITS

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
        if has_callbacks(self):
            raise ValueError(
                f"fastclf's {type(self).__name__} has no callbacks. Use verbose=True instead."
            )
        scores = search_scores(self)
        inputs = ValidationInputs(self.estimator, X, y, search_metadata(self, scores, params))
        rounds = SearchRounds(self, inputs)

        def evaluate(*args: Any, **options: Any) -> dict[str, Any]:
            planned = rounds.plan(*args, **options)
            settings, cv_splits, _ = planned
            results = validation.run(inputs, scores, self.estimator, cv_splits, settings)
            return rounds.record(
                planned, scores.tabulate(results, (len(settings), cv_splits.count))
            )

        with Validation(RunOptions(self.n_jobs, self.verbose, self.pre_dispatch)) as validation:
            run_search(self, evaluate)
        for name, value in rounds.choose().items():
            setattr(self, name, value)
        self.scorer_ = scores.scorers.get(None, scores.scorers)
        self.method_, self.n_refits_ = validation.method, validation.n_refits
        if self.refit:
            self._refit_best(inputs)
        return self

    def _refit_best(self, inputs: ValidationInputs) -> None:
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        targets, started = () if inputs.y is None else (inputs.y,), time.perf_counter()
        model.fit(inputs.X, *targets, **inputs.metadata.fit)
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - started
        forget(self, "feature_names_in_")
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


class GridSearchCV(model_selection.GridSearchCV, GroupedSearch):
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


class RandomizedSearchCV(model_selection.RandomizedSearchCV, GroupedSearch):
    """Validate a random sample of parameters, and refit the best on all the rows.

    The same `random_state` draws the same candidates as in scikit-learn.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline.
    param_distributions : dict or list of dict
        For each parameter, a list of values or a distribution with an ``rvs`` method.
    n_iter : int, default 10
        How many candidates to draw.
    random_state : int, RandomState or None, default None
        The seed of the draw.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`, whose attributes this has too.
    """


class HalvingGridSearchCV(BaseHalvingGridSearchCV, GroupedSearch):  # type: ignore[misc, valid-type]
    """Try a grid on few rows, and its best candidates on more and more.

    The parameters and attributes are scikit-learn's, with `method_` and `n_refits_` as in
    `GridSearchCV`. No experimental import is needed.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline.
    param_grid : dict or list of dict
        The values to try for each parameter.
    factor : float, default 3
        Each round keeps this many times fewer candidates, and gives them this many times more.
    resource : str, default "n_samples"
        What grows: the rows, or an integer parameter of the estimator.
    max_resources : int or "auto", default "auto"
        The most that a round may use; by default all the rows.
    min_resources : int, "exhaust" or "smallest", default "exhaust"
        What the first round uses. "exhaust" makes the last round use as much as it can.
    aggressive_elimination : bool, default False
        Whether to repeat the first round until the last has at most `factor` candidates.
    random_state : int, RandomState or None, default None
        The seed of the rows that each round draws.
    cv, scoring, refit, error_score, return_train_score, n_jobs, verbose
        As in `GridSearchCV`, for one metric. `cv` must give the same splits every time.
    """


class HalvingRandomSearchCV(BaseHalvingRandomSearchCV, GroupedSearch):  # type: ignore[misc, valid-type]
    """Try a random sample of parameters on few rows, and the best of them on more and more.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline.
    param_distributions : dict or list of dict
        As in `RandomizedSearchCV`.
    n_candidates : int or "exhaust", default "exhaust"
        How many to draw. "exhaust" draws so many that the last round uses as much as it can.
    min_resources : int, "exhaust" or "smallest", default "smallest"
        What the first round uses.
    factor, resource, max_resources, aggressive_elimination, random_state
        As in `HalvingGridSearchCV`, whose attributes this has too.
    cv, scoring, refit, error_score, return_train_score, n_jobs, verbose
        As in `HalvingGridSearchCV`.
    """
