"""What `SVC` and `NuSVC` share: one machine for each pair of classes, and their vote."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import Labels, check_weights, weigh_labels
from fastclf._core.internals.sklearn import Hidden, StrOptions
from fastclf._core.progress import progress_bar
from fastclf.svm._base import BaseKernelSVM
from fastclf.svm._predict.probability import class_probabilities
from fastclf.svm._predict.voting import count_votes, one_against_rest
from fastclf.svm._smo.dual_problem import DualSolutions
from fastclf.svm._smo.one_vs_one import OneVsOne, PairFolds, platt_sigmoids, stratified_folds
from fastclf.svm._smo.solver import SmoSolver


def _wants_probabilities(model: "BaseSVC") -> bool:
    return bool(model.probability) and model.probability != "deprecated"


def _has_probabilities(model: "BaseSVC") -> bool:
    if not _wants_probabilities(model):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ClassifierMixin, BaseKernelSVM):
    """The base of `SVC` and `NuSVC`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelSVM._parameter_constraints,
        # scikit-learn's own default is this string, which get_params() may hand over.
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    def _weigh_labels(self, y: Array, weights: Array) -> Labels:
        return weigh_labels(y, weights, self.class_weight)

    def _dual_problems(self, labels: Labels) -> tuple[OneVsOne, Array]:
        """State the problems of rows with these labels and weights: the pairs, and the bounds."""
        raise NotImplementedError

    def _check_solutions(self, solutions: DualSolutions) -> None:
        """Refuse a result that is no model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem of each pair of classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their square kernel matrix if `kernel` is "precomputed".
        y : array-like of shape (n_samples,)
            Labels of any one type.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's slack. A row of weight 0 is as if absent.

        Returns
        -------
        estimator
            This estimator.
        """
        settings = self._begin_fit()
        X, y = self._check_training(X, y)
        weights = check_weights(sample_weight, len(y))
        labels = self._weigh_labels(y, weights)
        present = (labels.weights > 0).astype(np.float64)
        pairs, bounds = self._dual_problems(labels)
        space = self._make_space(X, weights, present)
        solver = SmoSolver(space, pairs.groups, settings, reused=_wants_probabilities(self))
        with progress_bar(self.verbose, type(self).__name__, len(pairs)) as report:
            batches = pairs.batches(bounds[None], solver.room)
            solutions = solver.solve(batches, report if self.verbose else None)
        self._check_solutions(solutions)
        self.probA_, self.probB_ = np.empty((2, 0))
        if _wants_probabilities(self):
            (folds,) = self._platt_folds(np.array([[*map(len, pairs.groups)]]))
            counted = weights if self._weighs_statistics else present
            self.probA_, self.probB_ = platt_sigmoids(solver, pairs, bounds, counted, folds)
        converged, origin = solver.converged, getattr(space, "origin", None)
        del solver, space  # Its cache should not be alive while the support vectors are copied.
        self.classes_, self.class_weight_ = labels.classes, labels.class_weights
        support, self.n_support_, coefficients = pairs.gather(solutions)
        self._store(X, origin, support, coefficients, solutions, converged)
        self._warn_unless_converged(settings.out_of_time)
        return self

    def _platt_folds(self, counts: Array) -> list[PairFolds]:
        """Draw the folds of fits in turn. Each line of `counts` has one's rows by class."""
        return [stratified_folds(own, check_random_state(self.random_state)) for own in counts]

    def _weight_equals_copy(self) -> bool:
        return not self.probability  # Platt scaling splits the rows into folds.

    @property
    def _sign(self) -> int:
        # With two classes, scikit-learn's positive side is the second class.
        return -1 if len(self.classes_) == 2 else 1

    def _pair_values(self, X: Any) -> Array:
        X = self._check_queries(X)
        return self._decision.values(X)

    def _read(self, values: Array, output: str) -> Array:
        """Turn pair values into `decision_function`'s result, or `predict`'s class positions."""
        if output == "decision_function" and self._shows_pairs(values.shape[1]):
            return -values.ravel() if values.shape[1] == 1 else values
        return self._read_votes(count_votes(values)[::2], output)

    def _shows_pairs(self, n_pairs: int) -> bool:
        return n_pairs == 1 or self.decision_function_shape == "ovo"

    def _read_votes(self, votes: Array, output: str) -> Array:
        """Do the same from each class's wins and summed values."""
        if output == "decision_function":
            return one_against_rest(*votes)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        scores = one_against_rest(*votes) if self.break_ties else votes[0]
        return np.asarray(scores.argmax(axis=1))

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
        X = self._check_queries(X)
        if self._shows_pairs(len(self.intercept_)):
            return self._read(self._decision.values(X), "decision_function")
        return self._read_votes(self._decision.votes(X), "decision_function")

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
        if self.break_ties:
            return np.asarray(self.classes_[self._read_votes(self._decision.votes(X), "predict")])
        return np.asarray(self.classes_[self._decision.winners(X)])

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
