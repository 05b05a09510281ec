"""The kernel discriminant estimator."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted, check_rows, check_training
from fastclf._core.fitted_state import derived, forget
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._linalg.blas import blas_for, serial_blas
from fastclf._pairwise.kernels import KINDS, Kernel
from fastclf._pairwise.space import make_kernel
from fastclf.discriminant_analysis._base import (
    Discriminant,
    class_scores,
    encode_classes,
    resolve_priors,
)
from fastclf.discriminant_analysis._cv.kernel import MAX_CONDITION, predict_splits
from fastclf.discriminant_analysis._kda.basis import (
    Basis,
    CallableBasis,
    CompiledBasis,
    check_kernel_values,
    coordinate_basis,
    take_columns,
)
from fastclf.discriminant_analysis._kda.optimal_scoring import (
    Regression,
    factorise_kernel,
    find_directions,
    penalty,
    regress_exactly,
    regress_on_landmarks,
)

_SAMPLE = 64  # Rows whose kernel values stand for the size of all.
_MOST_SERIAL = 1500  # Rows. BLAS's threads would spin for longer than their factor takes.
_MAX_ROUNDING = 1e-2  # In the projection, where the classes have a deviation of 1.


class KernelDiscriminantAnalysis(Discriminant):
    """Fisher's discriminant in a kernel's feature space (Mika et al., 1999), for any classes.

    It equals linear discriminant analysis in that space, with `ridge` added to the diagonal of
    the within-class scatter.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        As for `fastclf.svm.SVC`.
    degree : int, default=3
        The power of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient: ``1 / (n_features * X.var())``, ``1 / n_features``, or as given.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    ridge : float, default=0.1
        The weight of the penalty ``alpha' K alpha``. Larger is smoother.
    priors : array-like of shape (n_classes,), default=None
        The class probabilities. None takes the classes' shares of the rows.
    n_components : int, default=None
        The columns that `transform` returns. None is all ``n_classes - 1``.
    n_landmarks : int, default=None
        Use the Nystroem approximation, on this many rows drawn at random. None is exact.
    max_memory : int, default=2**31
        The bytes that the kernel matrix of the rows, or of the landmarks, may take, at 8 an entry.
        A larger problem is refused.
    random_state : int, RandomState or None, default=None
        Seeds the draw of the landmarks.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        The sorted labels and their prior probabilities.
    landmarks_ : ndarray of shape (n_landmarks,)
        The positions of the training rows that the model keeps: all of them if it is exact.
    X_fit_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
        Those rows. It has no columns if the kernel is precomputed.
    dual_coef_ : ndarray of shape (n_landmarks, n_classes - 1)
        The weight of each kept row's kernel value in each direction.
    centroids_ : ndarray of shape (n_classes, n_classes - 1)
        The class means in the projection.
    eigenvalues_ : ndarray of shape (n_classes - 1,)
        The between-class over the penalised within-class scatter along each direction.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each eigenvalue's share of the sum.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the input had them.

    Examples
    --------
    >>> from fastclf.discriminant_analysis import KernelDiscriminantAnalysis
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> KernelDiscriminantAnalysis().fit(X, y).predict([[0.9, 0.1]])
    array([1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions({*KINDS, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "ridge": [Interval(Real, 0, None, closed="neither")],
        "priors": ["array-like", None],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "n_landmarks": [Interval(Integral, 1, None, closed="left"), None],
        "max_memory": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
    }

    _shared_parameters = frozenset({"ridge", "priors"})
    _coef: Array | None = None  # Of the features, where kernel values would lose the small ones.

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        ridge: float = 0.1,
        priors: Any = None,
        n_components: int | None = None,
        n_landmarks: int | None = None,
        max_memory: int = 2**31,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.ridge = ridge
        self.priors = priors
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.max_memory = max_memory
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the dense or sparse rows `X` and their labels `y`."""
        X, codes = self._prepare(X, y)
        indicators = np.equal.outer(codes, np.arange(len(self.classes_)))
        size, axes = self._size_over_ridge(X), None
        if self._needs_coordinates(size, X.shape[0]):
            basis, axes, mixtures = coordinate_basis(self.X_fit_)
            regression = self._regress_on(basis, X, indicators, (False,))
        else:
            regression = self._regress(X, indicators)
            self._warn_of_rounding(size, X.shape[0])
        projection, self._offsets = find_directions(regression, np.bincount(codes))
        self.eigenvalues_, self.centroids_ = projection.eigenvalues, projection.centroids
        self.explained_variance_ratio_ = projection.shares[: self.n_components]
        weights = projection.directions
        if axes is not None:
            self._coef, weights = axes.T @ weights, mixtures @ weights
        self.dual_coef_ = weights
        return self

    def _size_over_ridge(self, X: Matrix) -> float:
        """Estimate the largest kernel value, as a multiple of the ridge."""
        sample = X[:: 1 + X.shape[0] // _SAMPLE]
        return float(abs(check_kernel_values(self._basis.values(sample))).max()) / self.ridge

    def _needs_coordinates(self, size: float, n_rows: int) -> bool:
        count, n_features = self.X_fit_.shape
        # Their SVD holds about four float64 copies of the landmarks.
        if self.kernel != "linear" or 32 * count * n_features > self.max_memory:
            return False
        # ``n_rows * size`` bounds the condition of K / ridge + I. Landmarks square it.
        return n_rows * size > (MAX_CONDITION if count == n_rows else math.sqrt(MAX_CONDITION))

    def _warn_of_rounding(self, size: float, n_rows: int) -> None:
        if math.ulp(1.0) * size * math.sqrt(n_rows) > _MAX_ROUNDING:
            warnings.warn(
                f"The kernel's values reach {size * self.ridge:.0e}, so their rounding errors are "
                f"not small beside ridge={self.ridge}, and the fit may be inexact. Scale the "
                "features, or raise ridge.",
                LinAlgWarning,
                stacklevel=3,
            )

    def _prepare(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        """Check the input, and settle the classes, the kernel and the rows to keep."""
        check_parameters(self)
        forget(self, "dual_coef_", "_coef")
        precomputed = self.kernel == "precomputed"
        X, y = check_training(self, X, y, csr=not precomputed)
        self.classes_, codes = encode_classes(y)
        self._check_sizes(*X.shape)
        self.priors_ = resolve_priors(self.priors, np.bincount(codes))
        self.landmarks_ = self._draw_landmarks(len(codes))
        self.X_fit_ = (X[:, :0] if precomputed else X)[self.landmarks_]
        self._settle_kernel(X)
        return X, codes

    def _settle_kernel(self, X: Matrix) -> None:
        if self.kernel in KINDS:
            weights = np.ones(X.shape[0])
            kernel = make_kernel(self.kernel, self.gamma, self.coef0, self.degree, X, weights)
            self._kind, self._gamma, self._coef0, self._degree, _ = kernel

    def _check_sizes(self, n_rows: int, n_columns: int) -> None:
        if self.kernel == "precomputed" and n_rows != n_columns:
            raise ValueError(f"A precomputed kernel must be square, but is {n_rows} x {n_columns}.")
        if (self.n_components or 0) >= len(self.classes_):
            raise ValueError(
                f"n_components cannot be larger than n_classes - 1 = {len(self.classes_) - 1}, "
                f"the number of discriminant directions, but is {self.n_components}."
            )
        size, limit = min(n_rows, self.n_landmarks or n_rows), math.isqrt(int(self.max_memory) // 8)
        if size > limit:
            raise ValueError(
                f"The kernel matrix of {size:,} rows takes {8 * size**2:,} bytes, but max_memory "
                f"is {int(self.max_memory):,}. Set n_landmarks to at most {limit} for a Nystroem "
                "approximation, or raise max_memory."
            )

    def _draw_landmarks(self, n_rows: int) -> Array:
        if self.n_landmarks is None or self.n_landmarks >= n_rows:
            return np.arange(n_rows)
        return np.sort(
            check_random_state(self.random_state).permutation(n_rows)[: self.n_landmarks]
        )

    @derived
    def _basis(self) -> Basis:
        if self.kernel == "precomputed":
            return CallableBasis(take_columns, self.landmarks_)
        if callable(self.kernel):
            return CallableBasis(self.kernel, self.X_fit_)
        kernel = Kernel(int(self._kind), float(self._gamma), float(self._coef0), int(self._degree))
        return CompiledBasis(kernel, self.X_fit_)

    def _may_be_semidefinite(self) -> bool:
        return self.kernel != "sigmoid" and not (self.kernel == "poly" and self.coef0 < 0)

    def _regress(self, X: Matrix, indicators: Array) -> Regression:
        basis, exact = self._basis, len(self.landmarks_) == len(indicators)
        semidefinite = self._may_be_semidefinite()
        if exact and semidefinite:
            with blas_for(basis.size, _MOST_SERIAL):
                if system := factorise_kernel(basis, X, self.ridge):
                    return regress_exactly(system, indicators, self.ridge)
        choices = (True, False) if semidefinite and not exact else (False,)
        return self._regress_on(basis, X, indicators, choices)

    def _regress_on(
        self, basis: Basis, X: Matrix, indicators: Array, choices: tuple[bool, ...]
    ) -> Regression:
        """Use the first penalty that is definite. True is the kernel, and False the identity."""
        max_items = int(self.max_memory) // 32  # A block of rows gets a quarter of the memory.
        brief = 1e5 < X.shape[0] * basis.size**2 < 5e8  # Multiply-adds: up to 20 ms.
        for by_kernel in choices:
            anchors = X[self.landmarks_] if self.kernel == "precomputed" else self.X_fit_
            system = penalty(basis, anchors, self.ridge, by_kernel)
            with serial_blas() if brief else contextlib.nullcontext():
                if regression := regress_on_landmarks(basis, system, X, indicators, max_items):
                    return regression
            del system
        raise ValueError("The kernel's values are too large for this ridge. Scale the features.")

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        rescaled = self.gamma == "scale" and self.kernel in KINDS and self.kernel != "linear"
        if self.n_landmarks or not self._may_be_semidefinite():
            return
        if len(fits.candidates) == 1 and (rescaled or not fits.is_plain):  # Nothing is shared.
            return
        for group in fits.one_by_one() if rescaled else fits.plain_groups():
            X, model = group.data.X, clone(self)
            model._prepare(X, group.data.targets)
            if rescaled:
                model._settle_kernel(X[group.splits.train(0)])
            yield from predict_splits(group, model._basis)

    def _project(self, X: Any) -> Array:
        check_fitted(self, "dual_coef_")
        X = check_rows(self, X, csr=self.kernel != "precomputed")
        sums = self._basis.combine(X, self.dual_coef_) if self._coef is None else X @ self._coef
        return check_kernel_values(sums) + self._offsets

    def transform(self, X: Any) -> Array:
        """Project the rows on the first `n_components` directions."""
        return self._project(X)[:, : self._n_features_out]

    def decision_function(self, X: Any) -> Array:
        """Return each class's log-probability, up to a constant for each row.

        With two classes, return one column: the log-odds of the second.
        """
        scores = class_scores(self._project(X), self.centroids_, self.priors_)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
