"""The perceptron estimator."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import (
    Labels,
    check_training,
    check_weights,
    encode_labels,
    weigh_labels,
)
from fastclf._core.fitted_state import forget, unshared
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.progress import progress_bar
from fastclf._core.threads.limits import limit_threads
from fastclf._linear.classifier import LinearClassifier
from fastclf.linear_model._sgd.driver import PerceptronTrainer
from fastclf.linear_model._sgd.loops import PerceptronRule

_GRACE = 10_000  # Visits before the stall rule applies, so that a small separable set is solved.
_SAFE_FACTOR = 1e30  # Updates that are products of smaller numbers add up to no overflow.


class Perceptron(LinearClassifier):
    """Rosenblatt's perceptron: on a mistake, ``y * f(x) <= 0``, add ``eta0 * y * x`` to w.

    With more than two classes there is one model for each class against the rest, and each row is
    shown to all of them at once. A model stops at its first pass without a mistake, or else by
    `tol` or `max_iter`.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"}, optional
        Shrinks the coefficients at every visit to a row. It cannot be combined with `average`.
    alpha : float, default=1e-4
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The share of L1 in the elastic net.
    fit_intercept : bool, default=True
        Whether to update the intercept.
    max_iter : int, default=1000
        The most passes over the rows.
    tol : float or None, default=1e-3
        After 10,000 visits to rows, a model stops when its mean loss has failed to beat its best by
        `tol` in `n_iter_no_change` passes in a row. None switches that off.
    shuffle : bool, default=True
        Whether to shuffle the rows before each pass.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    eta0 : float, default=1.0
        The size of an update.
    n_jobs : int, optional
        The most threads among which to share the classes. None and -1 mean all of them.
    random_state : int, RandomState or None, default=0
        Seeds the shuffling.
    early_stopping : bool, default=False
        Whether the stall rule watches the accuracy on rows that are set aside, and not the loss.
    validation_fraction : float, default=0.1
        The share of each class's rows to set aside for `early_stopping`.
    n_iter_no_change : int, default=5
        The patience of the stall rule.
    class_weight : dict or "balanced", optional
        A factor for the updates from each class's rows. With more than two classes, it applies
        only in that class's own model, as in scikit-learn.
    warm_start : bool, default=False
        Whether `fit` starts from the previous fit, if that had the same classes and features.
    average : bool, default=False
        Whether to predict with the mean of the weights over all visits. That is far steadier where
        the classes overlap.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have weight, or those given to `partial_fit`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients. With two classes they are those of ``classes_[1]``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    n_iter_ : int
        The passes of the last call.
    mistakes_ : ndarray of shape (n_iter_,)
        The mistakes in each of those passes, summed over the models that were still running.
    converged_ : bool
        Whether every model stopped before `max_iter` stopped it: without a mistake, or by `tol`.
    t_ : float
        One more than the number of visits to rows.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        The features' names, if `X` had any.

    Examples
    --------
    >>> from fastclf.linear_model import Perceptron
    >>> gate = Perceptron(shuffle=False).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> gate.coef_, gate.intercept_, gate.n_iter_
    (array([[3., 2.]]), array([-4.]), 9)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"l2", "l1", "elasticnet"}), None],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "fit_intercept": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "shuffle": ["boolean"],
        "verbose": ["verbose"],
        "eta0": [Interval(Real, 0, None, closed="neither")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "warm_start": ["boolean"],
        "average": ["boolean"],
    }
    _current: Array | None  #: The latest weights, if it is their mean that predicts.

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool = False,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        coef_init, intercept_init : array-like, optional
            The starting weights, shaped as `coef_` and `intercept_`. The default is zero.
        sample_weight : array-like of shape (n_rows,), optional
            A factor for each row's updates. A row of weight 0 is skipped.

        Returns
        -------
        self
        """
        check_parameters(self)
        if not self.warm_start:
            forget(self, "coef_")
        with limit_threads(self.n_jobs):
            X, y = check_training(self, X, y)
            weights = check_weights(sample_weight, len(y))
            labels = weigh_labels(y, weights, self.class_weight)
            start = self._start(labels.classes, coef_init, intercept_init)
            rule, weights = self._rule(0), weights * (labels.weights > 0)
            aside = self._set_aside(labels, rule)
            kept = weights.copy()
            kept[aside] = 0
            trainer = self._trainer(X, labels, kept, rule)
            trainer.start(start, start, 0)
            with progress_bar(self.verbose, type(self).__name__, self.max_iter) as progress:
                if self.early_stopping:
                    self._watch(trainer, X[aside], labels.codes[aside], weights[aside], progress)
                else:
                    trainer.run(self.max_iter, progress)
        self._keep_weights(trainer)
        self._record(trainer, labels.classes, trainer.passes * np.count_nonzero(kept))
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} still made {self.mistakes_[-1]} mistakes in the last of "
                f"max_iter={self.max_iter} passes. The classes may not be separable: try "
                "average=True, scale the features, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over some rows, from the current weights.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        classes : array-like, optional
            Every label that will ever occur. The first call needs it.
        sample_weight : array-like of shape (n_rows,), optional
            A factor for each row's updates.

        Returns
        -------
        self
        """
        check_parameters(self)
        if self.early_stopping or self.class_weight == "balanced":
            setting = "early_stopping=True" if self.early_stopping else "class_weight='balanced'"
            raise ValueError(f"{setting} needs all the rows at once, so partial_fit cannot use it.")
        first = not self.__sklearn_is_fitted__()
        with limit_threads(self.n_jobs):
            X, y = check_training(self, X, y, reset=first)
            labels = self._label_batch(y, classes, check_weights(sample_weight, len(y)))
            visits = 0 if first else int(self.t_) - 1
            trainer = self._trainer(X, labels, labels.weights, self._rule(visits))
            if self._can_update_in_place(X, labels):
                self._pass_in_place(trainer, first, visits)
            else:
                mean = self._start(labels.classes, None, None) if first else self._parameters().T
                current = mean if first or self._current is None else self._current
                trainer.start(current, mean, visits)
                del current, mean  # Each is as large as the model.
                trainer.run(1)
                self._keep_weights(trainer)
        self._record(trainer, labels.classes, visits + np.count_nonzero(labels.weights))
        self.converged_ = not self.mistakes_.any()
        return self

    def _can_update_in_place(self, X: Matrix, labels: Labels) -> bool:
        """Say whether a batch changes only the weights of its stored columns, and cannot overflow.

        With hashed features, a copy of the weights would cost more than the pass.
        """
        if self.average or not sparse.issparse(X):
            return False
        if self.__sklearn_is_fitted__() and (
            self._current is not None or sparse.issparse(self.coef_)
        ):
            return False
        factors = self.eta0, labels.weights.max(), labels.class_weights.max()
        return max(*factors, abs(X.data).max(initial=0)) < _SAFE_FACTOR

    def _pass_in_place(self, trainer: PerceptronTrainer, first: bool, visits: int) -> None:
        count = len(trainer.running)
        coef = np.zeros((count, self.n_features_in_)) if first else unshared(self, "coef_")
        intercept = np.zeros(count) if first else self.intercept_
        self.intercept_ = trainer.pass_in_place(coef, intercept, visits)
        self.coef_, self._current = coef, None

    def _label_batch(self, y: Array, classes: Any, weights: Array) -> Labels:
        """Encode labels by the classes of all batches. The weights leave out the class weights."""
        known = self.classes_ if self.__sklearn_is_fitted__() else None
        if classes is None and known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        classes = known if classes is None else encode_labels(np.ravel(classes))[0]
        if known is not None and not np.array_equal(classes, known):
            raise ValueError(f"classes={classes} is not the same as on the last call: {known}.")
        factors = weigh_labels(classes, np.ones(len(classes)), self.class_weight)
        if len(factors.classes) < len(classes):
            raise ValueError("partial_fit needs a positive class_weight for each of the classes.")
        seen, codes = encode_labels(y)
        positions = {label: code for code, label in enumerate(classes.tolist())}
        if unknown := [label for label in seen.tolist() if label not in positions]:
            raise ValueError(f"y has the labels {unknown}, which are not in classes={classes}.")
        codes = np.array([positions[label] for label in seen.tolist()])[codes]
        return Labels(classes, codes, factors.class_weights, weights)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)  # Seeding a RandomState takes longer than a small fit.
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _rule(self, visits: int) -> PerceptronRule:
        if self.penalty and self.average:
            raise ValueError("average=True cannot be combined with a penalty.")
        strength = float(self.eta0 * self.alpha) if self.penalty else 0.0
        ratio = {"l1": 1.0, "l2": 0.0}.get(str(self.penalty), float(self.l1_ratio))
        seed = self._seed()
        return PerceptronRule(
            intercept=float(self.fit_intercept),
            average=bool(self.average),
            seed=(seed << 30) + visits if self.shuffle else -1,
            tol=math.nan if self.tol is None or self.early_stopping else float(self.tol),
            patience=int(self.n_iter_no_change),
            grace=_GRACE,
            l2=strength * (1 - ratio),
            l1=strength * ratio,
        )

    def _trainer(
        self, X: Matrix, labels: Labels, weights: Array, rule: PerceptronRule
    ) -> PerceptronTrainer:
        return PerceptronTrainer(
            X, labels.codes, weights, rule, self.eta0 * labels.class_weights, self.eta0
        )

    def _start(self, classes: Array, coef: Any, intercept: Any) -> Array:
        """Return the starting parameters, one row for each model."""
        start = np.zeros((1 if len(classes) == 2 else len(classes), self.n_features_in_ + 1))
        warm = self.warm_start and self.__sklearn_is_fitted__()
        if (
            warm
            and np.array_equal(classes, self.classes_)
            and self.coef_.shape == start[:, 1:].shape
        ):
            start[:] = self._parameters().T
        given = [("coef_init", coef, start[:, :-1]), ("intercept_init", intercept, start[:, -1])]
        for name, values, target in given:
            if values is not None:
                values = check_array(np.atleast_1d(values), ensure_2d=False, input_name=name)
                if values.squeeze().shape != target.squeeze().shape:
                    raise ValueError(f"{name} has shape {values.shape}, but needs {target.shape}.")
                target[:] = values.reshape(target.shape)
        return start

    def _set_aside(self, labels: Labels, rule: PerceptronRule) -> Array:
        """Draw the rows that `early_stopping` watches: a share of each class, but never all."""
        if not self.early_stopping:
            return np.empty(0, np.intp)
        rows = np.random.default_rng(abs(rule.seed)).permutation(np.flatnonzero(labels.weights))
        by_class = [rows[labels.codes[rows] == code] for code in range(len(labels.classes))]
        counts = [min(len(r) - 1, math.ceil(self.validation_fraction * len(r))) for r in by_class]
        if not any(counts):
            raise ValueError("early_stopping has no rows to set aside: each class has only one.")
        return np.concatenate([r[:count] for r, count in zip(by_class, counts, strict=True)])

    def _watch(
        self,
        trainer: PerceptronTrainer,
        X: Matrix,
        codes: Array,
        weights: Array,
        progress: Callable[[float], None],
    ) -> None:
        """Train, and stop each model when its accuracy on these rows stalls."""
        count = len(trainer.running)
        truth = codes[:, None] == (np.arange(count) if count > 1 else 1)
        best, stalls = np.full(count, -np.inf), np.zeros(count)
        while trainer.passes < self.max_iter and trainer.running.any():
            trainer.run(1, progress)
            theta = trainer.parameters()[1]
            accuracy = weights @ ((X @ theta[:, :-1].T + theta[:, -1] > 0) == truth) / weights.sum()
            stalled = accuracy < best + (-np.inf if self.tol is None else self.tol)
            best, stalls = np.maximum(best, accuracy), (stalls + 1) * stalled
            trainer.running[stalls >= self.n_iter_no_change] = 0

    def _record(
        self, trainer: PerceptronTrainer, classes: Array, visits: int | np.integer[Any]
    ) -> None:
        self.classes_, self.t_ = classes, float(visits + 1)
        self.n_iter_, self.mistakes_ = trainer.passes, trainer.mistakes
        self.converged_ = not trainer.running.any()

    def _keep_weights(self, trainer: PerceptronTrainer) -> None:
        current, predicting = trainer.parameters()
        self._current = current if self.average else None
        self._set_parameters(predicting.T)
