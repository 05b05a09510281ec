"""What the kernel SVMs share: the kernel, the solver's settings and the fitted model."""

import warnings
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_fitted, check_rows, check_training
from fastclf._core.fitted_state import derived, forget
from fastclf._core.internals.sklearn import (
    Interval,
    StrOptions,
    as_configured_sparse,
    check_parameters,
)
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._pairwise.kernels import KINDS, Kernel
from fastclf._pairwise.linear_kernel import LinearSpace
from fastclf._pairwise.space import OVERFLOW, KernelSpace, make_kernel
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._cv.shortcut import predict_splits
from fastclf.svm._predict.decision_function import DecisionFunction, KernelDecision, by_pair
from fastclf.svm._predict.linear_decision_function import LinearDecision, outweigh_vectors
from fastclf.svm._smo.decomposition import UNLIMITED, SmoSettings
from fastclf.svm._smo.dual_problem import DualBatch, DualSolutions
from fastclf.svm._smo.solver import SmoSolver
from fastclf.svm._smo.time_budget import TimeBudget

NU = [Interval(Real, 0.0, 1.0, closed="right")]


def count_rows(X: Any) -> int:
    """Count the rows of a table, or of anything else that a callable kernel takes."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


class BaseKernelSVM(Shortcuts, BaseEstimator):
    """The base of every SVM with a kernel."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions({*KINDS, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0.0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0.0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="right"), None],
    }

    _shared_parameters = frozenset({"C", "epsilon", "gamma", "nu"})

    #: The linear kernel's `coef_`, where `dual_coef_` has too few digits to give it.
    _hyperplanes: Matrix = None
    #: Whether the coefficients sum to zero, so that the linear kernel's origin may be moved.
    _balanced = True
    #: Whether `sample_weight` counts in ``gamma="scale"``, "balanced" and Platt's sigmoids.
    _weighs_statistics = True
    #: What a user can do about a problem that is too hard.
    _advice = "Scale the features, for example with StandardScaler, or lower C."

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in vars(self)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        estimator
            This estimator.
        """
        forget(self)
        return super().set_params(**params)

    @property
    def _dual_form(self) -> DualForm:
        raise NotImplementedError

    def _read(self, values: Array, output: str) -> Array:
        """Turn each row's values, one for each problem, into an output of `_predict_splits`."""
        raise NotImplementedError

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        return predict_splits(fits)

    def _begin_fit(self) -> SmoSettings:
        """Check the parameters, forget any earlier fit, and start the clock."""
        check_parameters(self)
        forget(self, "support_", "_hyperplanes")
        return SmoSettings(
            tol=float(self.tol),
            shrinking=bool(self.shrinking),
            cache_bytes=self.cache_size * 2.0**20,
            max_iter=UNLIMITED if self.max_iter == -1 else min(int(self.max_iter), UNLIMITED),
            budget=TimeBudget(self.max_time),
        )

    def _check_training(self, X: Any, y: Any, **options: Any) -> tuple[Any, Array]:
        if callable(self.kernel):  # It alone knows what a row is: a string, say, or an index.
            check_consistent_length(X, y)
            return X, column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True)
        return check_training(self, X, y, csr=self.kernel != "precomputed", **options)

    def _check_queries(self, X: Any) -> Matrix:
        """Return checked rows, or their kernel values with the training rows."""
        check_fitted(self, "support_")
        if callable(self.kernel):
            return self._call_kernel(X, self._training_rows)
        return check_rows(self, X, csr=self.kernel != "precomputed")

    def _call_kernel(self, A: Any, B: Any) -> Array:
        gram = self.kernel(A, B)
        gram = gram.toarray() if sparse.issparse(gram) else gram
        gram = check_array(gram, dtype=np.float64, order="C", input_name="the kernel's result")
        expected = count_rows(A), count_rows(B)
        if gram.shape != expected:
            raise ValueError(f"The kernel returned shape {gram.shape}; expected {expected}.")
        return frozen(gram)

    def _make_space(self, X: Any, weights: Array, present: Array) -> KernelSpace:
        """Anchor the kernel on the training rows. `present` is 1 for each row that counts."""
        self._gamma = 0.0
        if self.kernel == "precomputed":
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"A precomputed kernel must be a square matrix, but is {X.shape}.")
            return KernelSpace.precomputed(X)
        if callable(self.kernel):
            self._training_rows = X.copy() if hasattr(X, "copy") else X
            return KernelSpace.precomputed(self._call_kernel(X, X))
        kernel = make_kernel(self.kernel, self.gamma, self.coef0, self.degree, X, weights)
        self._gamma = kernel.gamma
        if self.kernel == "linear" and self._balanced:
            return LinearSpace(X, present.nonzero()[0])
        return KernelSpace(kernel, X)

    def _solve_one(
        self, solver: SmoSolver, batch: DualBatch, report: Callable[[float], None] | None
    ) -> DualSolutions:
        return solver.solve([batch], report)

    def _fit_one_problem(
        self, X: Any, weights: Array, batch: DualBatch, settings: SmoSettings, level: float = 0.0
    ) -> None:
        """Solve and store a model with no classes. `level` has been taken off the targets."""
        present = (weights > 0).astype(np.float64)
        space = self._make_space(X, weights, present)
        solver = SmoSolver(space, [weights.nonzero()[0]], settings, level=level)
        with progress_bar(self.verbose, type(self).__name__, 1) as report:
            solutions = self._solve_one(solver, batch, report if self.verbose else None)
        converged, origin = bool(solutions.gaps[0] <= settings.tol), getattr(space, "origin", None)
        del solver, space  # Its cache should not be alive while the support vectors are copied.
        solutions.intercepts[:] += level
        support, coefficients = solutions.by_row()
        self.n_support_ = np.array([len(support)], np.int32)
        self._store(X, origin, support, coefficients[None], solutions, converged)
        self._warn_unless_converged(settings.out_of_time, stacklevel=4)
        self.n_iter_ = solutions.iterations.item()

    def _store(
        self,
        X: Any,
        origin: Matrix,
        support: Array,
        coefficients: Array,
        solutions: DualSolutions,
        solver_converged: bool,
    ) -> None:
        """Set the fitted attributes. A linear kernel's rows may have been moved by `origin`."""
        intercepts, gaps, objectives, norms, iterations, hyperplanes = solutions[3:]
        if not (np.isfinite(coefficients).all() and np.isfinite(intercepts + objectives).all()):
            raise ValueError(OVERFLOW)
        from_gram = self.kernel == "precomputed" or callable(self.kernel)
        self.support_vectors_ = np.empty((0, 0)) if from_gram else X[support]
        self.dual_coef_, self.intercept_ = self._sign * coefficients, self._sign * intercepts
        if sparse.issparse(self.support_vectors_):
            self.support_vectors_ = as_configured_sparse(self.support_vectors_)
            self.dual_coef_ = as_configured_sparse(sparse.csr_array(self.dual_coef_))
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
        self.kkt_violation_, self.dual_objective_ = gaps.copy(), objectives.copy()
        self.margin_ = np.divide(
            1, np.sqrt(abs(norms)), out=np.full(len(norms), np.inf), where=norms != 0
        )
        self.margin_[norms < -1e-9 * abs(objectives)] = np.nan  # An indefinite kernel has none.
        self.n_iter_ = np.minimum(iterations, 2**31 - 1).astype(np.int32)
        self.converged_ = solver_converged
        self.fit_status_ = int(not self.converged_)
        if origin is not None:
            if any(weights is not None for weights in hyperplanes):
                self._keep_hyperplanes(hyperplanes)
            if origin.size:  # Sparse rows seldom move, and their hyperplanes can be large.
                moved = self._linear_decision(np.zeros(len(gaps))).values(origin)[0]
                self.intercept_ -= self._sign * moved
        self.support_ = support.astype(np.int32)

    def _keep_hyperplanes(self, found: Array) -> None:
        """Store the weights that were found in the primal, and beside them the other pairs'."""
        vectors = self.support_vectors_
        rest = self._linear_decision(self.intercept_).hyperplanes(vectors.shape[1], True)
        rows = [rest[[p]] if weights is None else weights for p, weights in enumerate(found)]
        table = self._sign * sparse.vstack(rows, "csr")
        self._hyperplanes = table.sorted_indices() if sparse.issparse(vectors) else table.toarray()

    def _slack_is_reliable(self) -> bool:
        # The slacks of a primal solution outlast those of its dual.
        cut_short = 0 <= self.max_iter <= np.max(self.n_iter_)
        return bool(self.converged_ or (self._hyperplanes is not None and not cut_short))

    def _adopt_dual(self, fit: Self, ids: Array, n_rows: int, slack: Array, late: bool) -> None:
        params = self.get_params()
        state: Any = fit.__getstate__()
        self.__dict__.update({k: v for k, v in state.items() if k not in params})
        self.support_ = ids[fit.support_].astype(np.int32 if n_rows < 2**31 else np.int64)
        self.shape_fit_ = (n_rows, self.n_features_in_)
        # Both rows that set the gap may be outside `ids`. The fit's own violation then stands for
        # the rounding of their slacks.
        self.kkt_violation_ = 2 * slack + fit.kkt_violation_
        self.converged_ = bool((self.kkt_violation_ <= self.tol).all())
        self.fit_status_ = int(not self.converged_)
        self._warn_unless_converged(late, stacklevel=5)

    def _explain_stop(self) -> tuple[str, str]:
        """Give the cause, and advice, for a fit that did not converge within its limits."""
        advice = f"{self._advice} Or raise tol."
        if self.kernel == "precomputed" or callable(self.kernel):
            advice += " If the kernel matrix is not exactly symmetric, pass (K + K.T) / 2."
        return "float64 cannot resolve this tolerance, as its rounding errors are larger", advice

    def _warn_unless_converged(self, out_of_time: bool, stacklevel: int = 3) -> None:
        if self.converged_:
            return
        if out_of_time:
            cause, advice = f"it ran out of its max_time={self.max_time} s", self._advice
        elif 0 <= self.max_iter <= np.max(self.n_iter_):
            cause, advice = f"it reached max_iter={self.max_iter}", self._advice
        else:
            cause, advice = self._explain_stop()
        warnings.warn(
            f"The solver stopped before it converged: {cause}. The KKT violation is up to "
            f"{self.kkt_violation_.max():.3g}, against tol={self.tol}. {advice}",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )

    def _coefficients(self) -> Array:
        dual: Matrix = self.dual_coef_
        return np.asarray(dual.toarray() if sparse.issparse(dual) else dual)

    def _linear_decision(self, intercepts: Array) -> LinearDecision:
        if self._hyperplanes is not None:
            return LinearDecision.of_hyperplanes(self._sign * self._hyperplanes, intercepts)
        pairs = by_pair(self._sign * self._coefficients(), self.n_support_)
        return LinearDecision.of_vectors(self.support_vectors_, pairs, intercepts, self._balanced)

    @property
    def coef_(self) -> Matrix:
        """The weights of the features in each pair's hyperplane. Linear kernel only."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_fitted(self, "support_")
        vectors, decision = self.support_vectors_, self._linear_decision(self.intercept_)
        weights = self._sign * decision.hyperplanes(vectors.shape[1], sparse.issparse(vectors))
        weights = as_configured_sparse(weights)
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    @property
    def _sign(self) -> int:
        """What turns the stored coefficients into values that favour a pair's first class."""
        return 1

    @derived
    def _decision(self) -> DecisionFunction:
        coefficients, intercepts = self._coefficients(), self._sign * self.intercept_
        if self._sign < 0:  # With many classes, a copy would be large.
            coefficients = -coefficients
        if self.kernel == "precomputed" or callable(self.kernel):
            pairs = by_pair(coefficients, self.n_support_)
            return LinearDecision(self.support_, [pairs.T], intercepts)
        vectors, linear = self.support_vectors_, self.kernel == "linear"
        by_vectors = self._hyperplanes is None and outweigh_vectors(len(intercepts), vectors)
        if (linear and not by_vectors) or len(self.support_) == 0:
            return self._linear_decision(intercepts)
        kernel = Kernel(KINDS[self.kernel], float(self._gamma), float(self.coef0), int(self.degree))
        rows = np.arange(vectors.shape[0])
        space = LinearSpace(vectors, rows) if linear else KernelSpace(kernel, vectors)
        return KernelDecision(space, rows, self.n_support_, coefficients, intercepts)
