"""The bagging classifier."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted, check_weights, weigh_labels
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import HasMethods, Interval, RealNotInt, check_parameters
from fastclf._core.protocols.bagging import shares_bags
from fastclf._core.threads.limits import limit_threads
from fastclf.ensemble._bags.members import (
    MAX_SEED,
    Committee,
    MemberTrainer,
    default_tree,
    is_pairwise,
)
from fastclf.ensemble._bags.parallel import fit_members, predict_in_blocks
from fastclf.ensemble._bags.sampling import Sampler, make_sampler
from fastclf.ensemble._bags.single_model import SingleModelEnsemble, count_draws

_COUNT_OR_SHARE = [
    Interval(Integral, 1, None, closed="left"),
    Interval(RealNotInt, 0, 1, closed="right"),
]
# The members know which values they can take, and convert them.
_ANY_ROWS: dict[str, Any] = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}


class BaggingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit copies of a classifier on random samples of the rows, and average their votes.

    Parameters
    ----------
    estimator : classifier, default=None
        What to fit on each sample. None means scikit-learn's decision tree.
    n_estimators : int, default=10
        The number of members.
    max_samples : int or float, default=None
        The rows in a sample: a count, or a share of the rows (of their total weight, if they have
        weights). None draws as many rows as there are.
    max_features : int or float, default=1.0
        The features that each member sees: a count, or a share.
    bootstrap : bool, default=True
        Draw rows with replacement.
    bootstrap_features : bool, default=False
        Draw features with replacement.
    oob_score : bool, default=False
        Score each training row with the members that did not draw it.
    warm_start : bool, default=False
        Keep the members of the last fit, and add more up to `n_estimators`.
    n_jobs : int, default=None
        The cores to use. None means all, unless a `joblib.parallel_config` is active.
    random_state : int or RandomState, default=None
        Seeds the samples, and the members' own randomness.
    verbose : int, default=0
        Show a progress bar while members are fitted.
    balanced : bool, default=False
        Draw equally from each class: by default, as many rows as the smallest class has. An
        integer `max_samples` is divided among the classes, and a float scales the default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. `n_classes_` is their number.
    estimator_ : classifier
        The unfitted model that the members are copied from.
    estimators_ : list of classifiers
        The members. Each has, in its own `classes_`, the labels that its sample held.
    estimators_samples_, estimators_features_ : list of ndarray
        The rows that each member drew, and the columns that it reads.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Out-of-bag probabilities, or NaN for a row that every member drew. Needs `oob_score`.
    oob_score_ : float
        The accuracy on the rows that have out-of-bag probabilities. Needs `oob_score`.
    n_features_in_, feature_names_in_
        The features seen in `fit`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_samples": [*_COUNT_OR_SHARE, None],
        "max_features": _COUNT_OR_SHARE,
        "bootstrap": ["boolean"],
        "bootstrap_features": ["boolean"],
        "oob_score": ["boolean"],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "balanced": ["boolean"],
    }

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        balanced: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.bootstrap_features = bootstrap_features
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.balanced = balanced

    def __sklearn_tags__(self) -> Any:
        tags, member = super().__sklearn_tags__(), self._template()
        if hasattr(member, "__sklearn_tags__"):
            tags.input_tags = get_tags(member).input_tags
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_ensemble" in vars(self)

    def _template(self) -> BaseEstimator:
        return default_tree() if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw the samples, and fit a member on each.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's relative chance of being drawn.

        Returns
        -------
        self
        """
        check_parameters(self)
        warm = self.warm_start and self.__sklearn_is_fitted__()
        if not warm:
            forget(self, "_ensemble", "oob_score_", "oob_decision_function_")
        X, y = validate_data(self, X, y, reset=not warm, **_ANY_ROWS)
        weights = check_weights(sample_weight, len(y))
        classes, codes, *_ = weigh_labels(y, weights)
        sampler = make_sampler(self, codes, None if sample_weight is None else weights, X.shape[1])
        trainer = MemberTrainer(clone(self._template()), X, classes, codes)
        self._check_settings(trainer, sampler)
        seeds = check_random_state(self.random_state).randint(MAX_SEED, size=self.n_estimators)
        if warm:
            self._grow(trainer, sampler, seeds)
        else:
            self._start(trainer, sampler, seeds, may_share=bool(weights.all()))
        if self.oob_score:
            self._score_out_of_bag(trainer, weights > 0)
        return self

    def _check_settings(self, trainer: MemberTrainer, sampler: Sampler) -> None:
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score=True needs bootstrap=True.")
        if self.oob_score and self.warm_start:
            raise ValueError("oob_score=True needs warm_start=False.")
        if not is_pairwise(trainer.template):
            return
        if trainer.X.shape[0] != trainer.X.shape[1]:
            raise ValueError(f"A precomputed matrix must be square, but is {trainer.X.shape}.")
        if not sampler.keeps_features:
            raise ValueError(
                "A precomputed matrix has no features to sample. Use max_features=1.0."
            )

    def _start(
        self, trainer: MemberTrainer, sampler: Sampler, seeds: Array, may_share: bool
    ) -> None:
        may_share &= sampler.keeps_features and shares_bags(trainer.template)
        counts = count_draws(sampler, seeds, len(trainer.codes)) if may_share else None
        self.estimator_, self._draws = trainer.template, [(sampler, seed) for seed in seeds]
        self.classes_, self.n_classes_ = trainer.classes, len(trainer.classes)
        self._ensemble: Committee | SingleModelEnsemble
        if counts is None:
            self._ensemble = fit_members(trainer, sampler, seeds, self.n_jobs, self.verbose)
            return
        trainer.X = trainer.X.copy()  # The caller may go on to change theirs.
        shared = SingleModelEnsemble(trainer, seeds, counts)
        with limit_threads(self.n_jobs):
            _ = shared.whole  # Bad rows or parameters must fail here, not in `predict`.
        self._ensemble = shared

    def _grow(self, trainer: MemberTrainer, sampler: Sampler, seeds: Array) -> None:
        members, features = self.estimators_, self.estimators_features_
        if len(seeds) < len(members):
            raise ValueError(
                f"n_estimators={len(seeds)}, but warm_start keeps the {len(members)} members."
            )
        if not np.array_equal(trainer.classes, self.classes_):
            raise ValueError(f"warm_start needs the classes of the first fit: {self.classes_}.")
        if len(seeds := seeds[len(members) :]) == 0:
            warnings.warn("warm_start adds no member unless n_estimators is raised.", stacklevel=3)
            return
        new = fit_members(trainer, sampler, seeds, self.n_jobs, self.verbose)
        self._ensemble = Committee(members + new.members, features + new.features, self.classes_)
        self._draws = self._draws + [(sampler, seed) for seed in seeds]
        forget(self, "oob_score_", "oob_decision_function_")

    def _score_out_of_bag(self, trainer: MemberTrainer, present: Array) -> None:
        with limit_threads(self.n_jobs):
            if isinstance(self._ensemble, SingleModelEnsemble):
                votes = self._ensemble.votes(None)
            else:
                samples = (sampler.draw(seed)[0] for sampler, seed in self._draws)
                votes = self._ensemble.votes_out_of_bag(trainer.X, samples)
        totals = votes.sum(axis=1, keepdims=True)
        counted = present & (totals[:, 0] > 0)
        if missed := np.count_nonzero(present & ~counted):
            warnings.warn(
                f"{missed} of {np.count_nonzero(present)} rows were drawn by every member, and are "
                "not counted in oob_score_. Raise n_estimators.",
                stacklevel=3,
            )
        with np.errstate(invalid="ignore"):
            self.oob_decision_function_ = votes / totals
            right = counted & (votes.argmax(axis=1) == trainer.codes)
            self.oob_score_ = float(right.sum() / counted.sum())

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        check_fitted(self, "_ensemble")
        return self._ensemble.members

    @property
    def estimators_features_(self) -> list[Array]:
        """The columns that each member reads."""
        check_fitted(self, "_ensemble")
        return self._ensemble.features

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each member drew. They are drawn again on each use, to save memory."""
        check_fitted(self, "_ensemble")
        if len(self._draws) < len(self):
            raise AttributeError("A saved model does not keep estimators_samples_.")
        return [sampler.draw(seed)[0] for sampler, seed in self._draws]

    def __len__(self) -> int:
        check_fitted(self, "_ensemble")
        return len(self._ensemble)

    def __bool__(self) -> bool:
        return True  # Otherwise `model or default` would ask an unfitted model for its length.

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def _check_rows(self, X: Any) -> Matrix:
        check_fitted(self, "_ensemble")
        return validate_data(self, X, reset=False, **_ANY_ROWS)

    def predict_proba(self, X: Any) -> Array:
        """Average the members' probabilities or, if they have none, their votes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            One column for each of `classes_`.
        """
        X = self._check_rows(X)
        if isinstance(self._ensemble, Committee):
            return predict_in_blocks(self._ensemble, Committee.votes, X, self.n_jobs) / len(self)
        with limit_threads(self.n_jobs):
            return self._ensemble.votes(X) / len(self)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row: the lowest one, if there is a tie."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Average the decision values of the members whose sample held every class."""
        X = self._check_rows(X)
        committee = Committee(self.estimators_, self.estimators_features_, self.classes_)
        return predict_in_blocks(committee, Committee.decisions, X, self.n_jobs)
