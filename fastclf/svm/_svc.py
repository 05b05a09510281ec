"""The support vector classifier."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights, weigh_labels
from fastclf._core.internals.sklearn import Hidden, StrOptions
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf.svm._base import BaseKernelSVM
from fastclf.svm._cv.shortcut import predict_splits
from fastclf.svm._predict.probability import class_probabilities
from fastclf.svm._predict.voting import count_votes, one_against_rest
from fastclf.svm._smo.dual_problem import DualSolutions
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows, platt_sigmoids
from fastclf.svm._smo.solver import SmoSolver


def _wants_probabilities(model: "SVC") -> bool:
    return bool(model.probability) and model.probability != "deprecated"


def _has_probabilities(model: "SVC") -> bool:
    if not _wants_probabilities(model):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(ClassifierMixin, Shortcuts, BaseKernelSVM):
    """Kernel support vector classifier, one against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of slack. ``inf`` asks for a hard margin, and `fit` raises a `ValueError` if the
        classes are not separable.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows and returns their kernel matrix.
    degree : int, default=3
        The power in the polynomial kernel, ``(gamma * x.z + coef0) ** degree``.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())``, with the sample weights; "auto" is
        ``1 / n_features``.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Set aside rows that have settled. It changes the time, not the optimum.
    probability : bool, default=False
        Enable `predict_proba`, at the cost of a 5-fold cross-validation in `fit`.
    tol : float, default=1e-3
        The largest KKT violation allowed, with all that float64's rounding could hide.
    cache_size : float, default=200
        The limit of the kernel cache, in MiB.
    class_weight : dict or "balanced", default=None
        A factor on `C` for each class. "balanced" gives all classes the same total weight.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most SMO steps for each pair of classes, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle a tied vote by the decision values, not in favour of the first class.
    random_state : int, RandomState or None, default=None
        Seeds the folds behind `probability`.
    max_time : float, default=None
        Stop after this many seconds, with a warning.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The labels that have weight, and their factors on `C`.
    support_ : ndarray of shape (n_SV,)
        The support vectors' positions among the training rows, class by class.
    support_vectors_ : {ndarray, CSR matrix} of shape (n_SV, n_features)
        Empty for a precomputed or callable kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors of each class.
    dual_coef_ : {ndarray, CSR matrix} of shape (n_classes - 1, n_SV)
        ``y * alpha``, laid out as in scikit-learn.
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
        Each pair's constant term, and its number of SMO steps.
    margin_ : ndarray of shape (n_pairs,)
        ``1 / |w|``, the distance from the boundary to either margin.
    dual_objective_ : ndarray of shape (n_pairs,)
        The minimum of ``alpha' Q alpha / 2 - sum(alpha)``, as LIBSVM prints it.
    kkt_violation_ : ndarray of shape (n_pairs,)
        The largest violation by any two rows, plus an allowance for rounding.
    converged_ : bool
        Whether every violation is within `tol`. `fit_status_` is 0 if so, and 1 if not.
    probA_, probB_ : ndarray of shape (n_pairs,)
        Platt's sigmoids; empty unless `probability` is set.

    Examples
    --------
    >>> from fastclf.svm import SVC
    >>> X, y = [[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1]
    >>> SVC(kernel="linear", C=float("inf")).fit(X, y).margin_.round(6)
    array([1.5])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelSVM._parameter_constraints,
        # scikit-learn's own default is this string, which get_params() may hand over.
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    _shared_parameters = frozenset({"C"})

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.max_time = max_time

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem of each pair of classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their square kernel matrix if `kernel` is "precomputed".
        y : array-like of shape (n_samples,)
            Labels of any one type.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on `C` for each row. A row of weight 0 is as if absent.

        Returns
        -------
        SVC
            This estimator.
        """
        settings = self._begin_fit()
        X, y = self._check_training(X, y)
        weights = check_weights(sample_weight, len(y))
        labels = weigh_labels(y, weights, self.class_weight)
        present = (labels.weights > 0).astype(np.float64)
        pairs = OneVsOne(class_rows(labels.codes, labels.weights, len(labels.classes)))
        bounds = np.where(present, labels.weights, 1.0) * self.C
        space = self._make_space(X, weights, present)
        solver = SmoSolver(space, pairs.groups, settings, reused=_wants_probabilities(self))
        with progress_bar(self.verbose, "SVC", len(pairs)) as report:
            batches = pairs.batches(bounds[None], solver.room)
            solutions = solver.solve(batches, report if self.verbose else None)
        self._refuse_unseparated(solutions)
        self.probA_, self.probB_ = np.empty((2, 0))
        if _wants_probabilities(self):
            random = check_random_state(self.random_state)
            self.probA_, self.probB_ = platt_sigmoids(solver, pairs, bounds, weights, random)
        converged = solver.converged
        del solver, space  # Its cache should not be alive while the support vectors are copied.
        self.classes_, self.class_weight_ = labels.classes, labels.class_weights
        support, self.n_support_, coefficients = pairs.gather(solutions)
        self._store(X, present, support, coefficients, solutions, converged)
        self._warn_unless_converged(settings.out_of_time)
        return self

    def _weight_equals_copy(self) -> bool:
        return not self.probability  # Platt scaling splits the rows into folds.

    def _refuse_unseparated(self, solutions: DualSolutions) -> None:
        """Refuse a hard margin that ran out of steps with rows still on the wrong side."""
        unlimited = self.max_iter == -1 and self.max_time is None
        if math.inf == self.C and unlimited and solutions.gaps.max() >= 2:
            raise ValueError(
                "No separating surface was found within the solver's step limit: the classes are "
                "not separable, or only by a margin too thin to find. Use a finite C."
            )

    @property
    def _sign(self) -> int:
        # With two classes, scikit-learn's positive side is the second class.
        return -1 if len(self.classes_) == 2 else 1

    def _pair_values(self, X: Any) -> Array:
        X = self._check_queries(X)
        return self._decision.values(X)

    def _read(self, values: Array, output: str) -> Array:
        """Turn pair values into `decision_function`'s result, or `predict`'s class positions."""
        by_pair = self.decision_function_shape == "ovo"
        if output == "decision_function":
            return (
                -values.ravel()
                if values.shape[1] == 1
                else values
                if by_pair
                else one_against_rest(values)
            )
        if self.break_ties and by_pair:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        scores = one_against_rest(values) if self.break_ties else count_votes(values)[0]
        return np.asarray(scores.argmax(axis=1))

    def _predict_splits(self, fits: FitGroup) -> Iterator[HeldOutPredictions]:
        for group in fits.plain_groups():
            yield from predict_splits(group)

    def decision_function(self, X: Any) -> Array:
        """Evaluate the decision functions, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, positive for the second. Otherwise see `decision_function_shape`;
            a pair's value is positive for its first class.
        """
        return self._read(self._pair_values(X), "decision_function")

    def predict(self, X: Any) -> Array:
        """Give each row the class that wins the most pairs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = self._check_queries(X)
        decision = self._decision
        if self.break_ties:
            winners = [self._read(decision.values(x), "predict") for x in decision.slices(X)]
            return np.asarray(self.classes_[np.concatenate(winners)])
        return np.asarray(self.classes_[decision.winners(X)])

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Estimate each class's probability. Near a boundary, the largest may not be `predict`'s.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of `classes_`.
        """
        X = self._check_queries(X)
        if not len(self.probA_):
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        values = map(self._decision.values, self._decision.slices(X))
        sigmoids = self.probA_, self.probB_, len(self.classes_)
        return np.concatenate([class_probabilities(part, *sigmoids) for part in values])

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log-probabilities, in the order of `classes_`.
        """
        return np.asarray(np.log(self.predict_proba(X)))

    def slack(self, X: Any, y: Any) -> Array:
        """Measure how far each row falls short of its margin: ``max(0, 1 - y f(x))``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_pairs)
            Over 1 on the wrong side. With more than two classes, 0 in pairs without the row's.
        """
        values, y = self._pair_values(X), column_or_1d(y, warn=True)
        check_consistent_length(values, y)
        is_class = np.array([y == label for label in self.classes_]).T
        if not (known := is_class.any(axis=1)).all():
            raise ValueError(f"y holds {y[~known].tolist()[0]!r}, which is not in classes_.")
        first, second = np.triu_indices(len(self.classes_), 1)
        sides = is_class[:, first].astype(np.float64) - is_class[:, second]
        slack = np.maximum(0, abs(sides) - sides * values)
        return np.asarray(slack.ravel() if len(self.classes_) == 2 else slack)
