"""Logistic regression whose penalty is chosen by cross-validation."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import Labels, check_training, check_weights, weigh_labels
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import (
    LEGACY_PATH_ATTRIBUTES,
    Interval,
    StrOptions,
    check_parameters,
    rows_of_params,
)
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.splits import TrainingSets, bounded_ranges
from fastclf._core.threads.limits import limit_threads
from fastclf._linear.newton.driver import Solution
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path.driver import PathSolutions
from fastclf._linear.path.models import fit_models, one_set
from fastclf._linear.reduction import drop_empty_columns
from fastclf.linear_model._logistic_base import CONSTRAINTS, UNSET, LogisticModel
from fastclf.linear_model._path_scores import ROW_SCORES, knowing_classes, score_models, score_rows

Folds = Sequence[tuple[Array, Array]]
_DEFAULT = StrOptions({"warn", "deprecated"})  # As scikit-learn's estimator spells its defaults.
_BATCH = 1 << 22  # Training rows, times classes, of the folds that are fitted side by side.


def _numbers(values: Any, name: str, low: float, high: float) -> Array:
    array = np.array(values, np.float64)
    if array.ndim != 1 or not len(array) or not ((low <= array) & (array <= high)).all():
        raise ValueError(
            f"{name} must be an array-like of numbers between {low:g} and {high:g}; got {values!r}."
        )
    return array


def _penalty(alpha: float, ratio: float) -> Penalty:
    return Penalty(float(alpha * (1 - ratio)), float(alpha * ratio))


def _warn_of_missing_scores(scores: Array) -> None:
    if len(missing := np.argwhere(np.isnan(scores))):
        warnings.warn(
            f"{len(missing)} of {scores.size} scores are NaN, as in fold {missing[0, 0]}. The "
            "first NaN counts as the best score, so the choice of C means nothing. Use fewer "
            "folds, so that each has every class, or another scoring.",
            UserWarning,
            stacklevel=3,
        )


class LogisticRegressionCV(LogisticModel):
    """Logistic regression whose penalty is chosen by cross-validation, along a path.

    Each fold is fitted from the strongest penalty to the weakest, each time from the last solution.
    An L1 fit works on the features that are likely to enter, and then checks all the others.

    Parameters
    ----------
    alphas : int or array-like, default=10
        The penalty's strengths, ``1 / C``. Set this or `Cs`, but not both.
    Cs : int or array-like, default=10
        The values of `C` to try. An integer asks for so many, from 1e-4 to 1e4 on a log scale.
    l1_ratios : array-like, optional
        The values of `l1_ratio` to try. The default is the L2 penalty alone.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    cv : int, splitter or iterable, optional
        The folds. The default is 5 stratified ones.
    dual : bool, default=False
        Has no effect.
    penalty : {"l2", "l1", "elasticnet"}, optional
        The older spelling. "l2" and "l1" override `l1_ratios`.
    scoring : str or callable, optional
        What chooses the penalty, and what `score` returns. The default is the accuracy.
    solver : str, default="lbfgs"
        Any of scikit-learn's solvers. Has no effect.
    tol : float, default=1e-4
        As for `LogisticRegression`.
    max_iter : int, default=100
        As for `LogisticRegression`, for each fold and penalty.
    class_weight : dict or "balanced", optional
        A factor for the weights of each class's rows. "balanced" is worked out from all the rows.
    n_jobs : int, optional
        The most threads to use. None and -1 mean all of them.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    refit : bool, default=True
        Whether to fit all the rows with the penalty of the best mean score. Otherwise the model
        and its penalty are the means of each fold's best.
    intercept_scaling : float, default=1.0
        Has no effect, because the intercept is not penalised.
    random_state : int or RandomState, optional
        Has no effect: the fit is deterministic.
    use_legacy_attributes : bool, optional
        Whether the attributes have scikit-learn's older layout, with an entry for each class. The
        default is that of the installed scikit-learn: True up to 1.9.

    Attributes
    ----------
    classes_, coef_, intercept_, solver_, n_features_in_, feature_names_in_
        As for `LogisticRegression`.
    Cs_, alphas_ : ndarray of shape (n_Cs,)
        The values tried.
    l1_ratios_ : ndarray of shape (n_l1_ratios,)
        The values tried, or ``[None]`` if none were given.
    C_, alpha_, l1_ratio_ : float
        The values chosen. The older layout repeats each for every row of `coef_`.
    scores_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The older layout maps each class to an array of shape (n_folds, n_Cs), with a last axis
        for `l1_ratios` if those were given. Of two classes, only the second is a key.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, len(coef_), n_coefficients)
        Each fit's coefficients, and then its intercept if it has one. The older layout is that of
        `scores_`, with an axis for the coefficients.
    n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The steps of each fit. The older layout is that of one class's scores, in a stack of one.
    converged_ : bool
        False if any fit ended early, in which case it warned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclf.linear_model import LogisticRegressionCV
    >>> model = LogisticRegressionCV(Cs=[0.01, 10], use_legacy_attributes=False)
    >>> model.fit(*load_iris(return_X_y=True)).C_
    10.0
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alphas": [Interval(Integral, 1, None, closed="left"), "array-like"],
        "Cs": [Interval(Integral, 1, None, closed="left"), "array-like", UNSET],
        "l1_ratios": ["array-like", None, _DEFAULT],
        "cv": ["cv_object"],
        "penalty": [StrOptions({"l1", "l2", "elasticnet", "deprecated"})],
        "scoring": [StrOptions({*get_scorer_names(), "warn"}), callable, None],
        "refit": ["boolean"],
        "use_legacy_attributes": ["boolean", _DEFAULT],
        **CONSTRAINTS,
    }
    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the paths, choose the penalty, and fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two copies, in the fits and in the scores.
        **params
            For the splitter and the scorer, if scikit-learn's metadata routing is on.

        Returns
        -------
        self
        """
        check_parameters(self)
        forget(self, "coef_")
        (self.Cs_, self.alphas_), ratios = self._strengths(), self._ratios()
        split_params, score_params = self._route("fit", sample_weight, params)
        with limit_threads(self.n_jobs):
            X, y = check_training(self, X, y)
            labels = weigh_labels(y, check_weights(sample_weight, len(y)), self.class_weight)
            self.classes_, folds = labels.classes, self._folds(X, y, labels, split_params)
            paths = self._fit_paths(X, labels, folds, ratios)
            by_fold = zip(folds, paths.thetas, strict=True)
            scores = np.array(
                [self._score_fold(X, y, labels, test, t, score_params) for (_, test), t in by_fold]
            )
            solution, chosen = self._choose(X, labels, paths.thetas, scores, ratios)
        self.solver_ = self._solver_name(len(y), X.shape[1], ratios.max())
        self._record_paths(paths, scores, ratios, chosen)
        self._set_parameters(solution.theta)
        _warn_of_missing_scores(scores)
        self._warn_about(solution, paths)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """Return the score that `scoring` names.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
        **score_params
            For the scorer, if scikit-learn's metadata routing is on.

        Returns
        -------
        float
        """
        params = self._route("score", sample_weight, score_params)[1]
        return float(get_scorer(self._scoring())(self, X, y, **params))

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how `fit` and `score` pass metadata on to the splitter and the scorer."""
        splits = MethodMapping().add(caller="fit", callee="split")
        scores = (
            MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        )
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=splits)
        return router.add(scorer=get_scorer(self._scoring()), method_mapping=scores)

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def _route(self, method: str, weights: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """Return the arguments of the splitter and of the scorer."""
        given = {} if weights is None else {"sample_weight": weights}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **given, **params)
            return routed.splitter.get("split", {}), routed.scorer.score
        if params:
            raise ValueError(
                f"Passing {sorted(params)} to {type(self).__name__}.{method} is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets."
            )
        return {}, given

    def _by_alpha(self) -> bool:
        """Say whether the path is given by `alphas`, and not by `Cs`."""
        Cs, alphas = (not isinstance(x, Integral) or x != 10 for x in (self.Cs, self.alphas))
        if Cs and alphas and not isinstance(self.Cs, str):
            raise ValueError("You must set either 'alphas' or 'Cs', but not both.")
        return bool(alphas) or isinstance(self.Cs, str)

    def _strengths(self) -> tuple[Array, Array]:
        """Return the values of C and of alpha."""
        Cs, alphas = self.Cs, self.alphas
        if self._by_alpha():
            alphas = np.logspace(4, -4, alphas) if isinstance(alphas, Integral) else alphas
            alphas = _numbers(alphas, "alphas", 0, 1e300)
            with np.errstate(divide="ignore"):
                return 1 / alphas, alphas
        Cs = np.logspace(-4, 4, Cs) if isinstance(Cs, Integral) else Cs
        Cs = _numbers(Cs, "Cs", 1e-300, np.inf)
        return Cs, 1 / Cs

    def _has_ratios(self) -> bool:
        return not (self.l1_ratios is None or isinstance(self.l1_ratios, str))

    def _ratios(self) -> Array:
        if self.penalty in ("l1", "l2"):
            return np.array([float(self.penalty == "l1")])
        if self._has_ratios() or self.penalty == "elasticnet":
            return _numbers(self.l1_ratios if self._has_ratios() else [], "l1_ratios", 0, 1)
        return np.zeros(1)

    def _folds(self, X: Matrix, y: Array, labels: Labels, params: dict[str, Any]) -> Folds:
        """Split the rows. Those of a class that has no weight, and so no model, are not scored."""
        rows, cv = np.arange(len(y)), check_cv(self.cv, y, classifier=True)
        known = labels.classes[labels.codes] == y
        folds = [(rows[a], rows[b][known[b]]) for a, b in cv.split(X, y, **params)]
        if not folds:
            raise ValueError("cv gave no splits. A generator of splits serves only one fit.")
        for f, fold in enumerate(folds):
            for part, name in zip(fold, ("training", "held-out"), strict=True):
                if not labels.weights[part].any():
                    raise ValueError(f"Fold {f} of cv has no {name} row of positive weight.")
        return folds

    def _fit_paths(self, X: Matrix, labels: Labels, folds: Folds, ratios: Array) -> PathSolutions:
        """Return the solutions, whose first axes are the fold, the ratio and C."""
        objective, trains = self._objective(len(labels.classes)), [train for train, _ in folds]
        shape, sizes = (len(folds), len(ratios), len(self.Cs_)), np.array([*map(len, trains)])
        reduction = drop_empty_columns(X, objective.n_outputs * len(self.Cs_))
        X = reduction.X
        thetas = np.empty((*shape, objective.n_outputs, X.shape[1] + 1)).mT
        paths = PathSolutions(thetas, np.empty(shape, np.int32), np.empty(shape, object))
        order = np.argsort(-self.alphas_, kind="stable")
        with progress_bar(self.verbose, type(self).__name__, len(folds)) as progress:
            for batch in bounded_ranges(sizes * objective.n_outputs, max(_BATCH, X.size)):
                rows = np.concatenate([trains[f] for f in batch])
                starts = np.append(0, sizes[batch].cumsum())
                sets = TrainingSets(starts, rows, labels.codes[rows], labels.weights[rows])
                for r, ratio in enumerate(ratios):
                    penalties = [_penalty(alpha, ratio) for alpha in self.alphas_[order]]
                    found = fit_models(X, sets, objective, penalties)
                    for whole, part in zip(paths, found, strict=True):
                        whole[batch[:, None], r, order] = part
                    progress(batch[0] + len(batch) * (r + 1) / len(ratios))
        return paths._replace(thetas=reduction.expand(thetas))

    def _score_fold(
        self, X: Matrix, y: Array, labels: Labels, test: Array, thetas: Array, params: Any
    ) -> Array:
        flat, scoring = thetas.reshape(-1, *thetas.shape[2:]), self._scoring()
        X, params = X[test], rows_of_params(X, params, test)
        y, codes = y[test], labels.codes[test]
        named = isinstance(scoring, str) and scoring in ROW_SCORES
        if named and params.keys() <= {"sample_weight"}:
            weights = check_weights(params.get("sample_weight"), len(test))
            scores: Any = score_rows(scoring, X, codes, weights, flat)
        else:
            scorer = knowing_classes(get_scorer(scoring), labels.classes)
            Cs = np.tile(self.Cs_, len(thetas))
            scores = score_models(
                lambda model: scorer(model, X, y, **params), labels.classes, flat, Cs
            )
        return np.reshape(scores, thetas.shape[:2])

    def _choose(
        self, X: Matrix, labels: Labels, thetas: Array, scores: Array, ratios: Array
    ) -> tuple[Solution, tuple[float, float, float]]:
        """Return the model, and its C, alpha and ratio. A tie goes to the first C, then ratio."""
        by_fold = scores.mT.reshape(len(scores), -1)
        best = by_fold.sum(axis=0).argmax() if self.refit else by_fold.argmax(axis=1)
        c, r = np.divmod(best, len(ratios))
        mean = thetas[np.arange(len(scores)), r, c].mean(axis=0)
        C, alpha, ratio = (float(np.mean(x)) for x in (self.Cs_[c], self.alphas_[c], ratios[r]))
        if not self.refit:
            # The mean is of whichever of the two the caller gave.
            C, alpha = (1 / alpha if alpha else np.inf, alpha) if self._by_alpha() else (C, 1 / C)
            return Solution(mean, 0, "converged"), (C, alpha, ratio)
        rows = one_set(labels.codes, labels.weights)
        objective = self._objective(len(labels.classes))
        # A fold that lacks a class can make the mean a wild start.
        for start in mean[None], None:
            found = fit_models(X, rows, objective, [_penalty(alpha, ratio)], starts=start).at(0, 0)
            if found.status == "converged":
                break
        return found, (C, alpha, ratio)

    def _record_paths(
        self, paths: PathSolutions, scores: Array, ratios: Array, chosen: Sequence[float]
    ) -> None:
        self.l1_ratios_ = ratios if self._has_ratios() else np.array([None])
        coefs = paths.thetas.mT[..., : None if self.fit_intercept else -1]
        legacy = self.use_legacy_attributes
        if not (LEGACY_PATH_ATTRIBUTES and legacy == "warn" if isinstance(legacy, str) else legacy):
            self.scores_: Any = scores
            self.coefs_paths_: Any = coefs
            self.n_iter_, (self.C_, self.alpha_, self.l1_ratio_) = paths.n_iter, chosen
            return

        def arranged(values: Array) -> Array:
            return values.swapaxes(1, 2) if self._has_ratios() else values[:, 0]

        keys = self.classes_[-coefs.shape[3] :].tolist()
        self.scores_ = {key: arranged(scores) for key in keys}
        self.coefs_paths_ = {key: arranged(coefs[:, :, :, k]) for k, key in enumerate(keys)}
        ratio = chosen[2] if self._has_ratios() or not self.refit else None
        repeated: Any = (np.array([value] * len(keys)) for value in (*chosen[:2], ratio))
        self.C_, self.alpha_, self.l1_ratio_ = repeated
        self.n_iter_ = arranged(paths.n_iter)[None]

    def _warn_about(self, solution: Solution, paths: PathSolutions) -> None:
        failed, where = np.argwhere(paths.status != "converged"), ""
        if solution.status == "converged" and len(failed):
            solution = Solution(*(part[tuple(failed[0])] for part in paths))
            where = (
                f" in {len(failed)} of {paths.status.size} fits, as at C={self.Cs_[failed[0, 2]]:g}"
            )
        self._warn_unless_converged(solution, where)
