"""The PCA estimator."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted, check_rows, normalise
from fastclf._core.fitted_state import forget
from fastclf._core.float_rows import check_float_rows, check_sums
from fastclf._core.internals.sklearn import Interval, RealNotInt, StrOptions, check_parameters
from fastclf._linalg.centred import centred_products
from fastclf._linalg.products import frozen_floats, project_centred, project_compressed
from fastclf._linalg.scatter import (
    Scatter,
    column_means,
    is_rows,
    merge,
    summarise_along,
    summarise_ungrouped,
)
from fastclf.decomposition._axes.centred_rows import (
    CentredDenseRows,
    CentredRows,
    CentredSparseRows,
    Measure,
    SummarisedRows,
)
from fastclf.decomposition._axes.deflation import resolve
from fastclf.decomposition._axes.eigensolvers import suits_blocks

_FAR = 1e8  # With a mean of more deviations than this, centring after a product would show.
# Sparse rows with more features are not reduced to dense statistics: a scatter matrix has d^2
# entries however few the rows store, and from about here on Lanczos can do without it.
_MAX_SPARSE_SCATTER = 512


def _count_for_share(squares: Array, total: float, share: Any) -> int:
    return int(np.searchsorted(np.cumsum(squares / total), share, "right")) + 1


def _oriented(axes: Array) -> Array:
    """Make each axis's largest entry positive. Of entries that tie to rounding, take the first.

    The axes may be as large as the data, so they are overwritten where possible.
    """
    axes = np.require(axes, requirements=("C", "O", "W"))
    large = (1 - 1e-10) * np.maximum(axes.max(axis=1), -axes.min(axis=1))[:, None]
    largest = ((axes >= large) | (axes <= -large)).argmax(axis=1)
    axes *= np.sign(axes[np.arange(len(axes)), largest])[:, None]
    return axes


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis, exact for dense and for sparse rows.

    Parameters
    ----------
    n_components : int, float or None, default=None
        How many components to keep. A float between 0 and 1 keeps the fewest that explain more
        than that share of the variance. None keeps ``min(n_samples, n_features)``.
    copy : bool, default=True
        Has no effect: the input is never changed.
    whiten : bool, default=False
        Scale each output column to unit variance on the training rows. A column with no variance
        is 0.
    svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted as in scikit-learn. They have no effect, since the result is always exact.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        Orthonormal axes by falling variance. The largest entry of each is positive.
    explained_variance_ : ndarray of shape (n_components_,)
        The variance along each axis, with divisor ``n_samples_ - 1``.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Each axis's share of the total variance.
    singular_values_ : ndarray of shape (n_components_,)
        The singular values of the centred rows.
    mean_ : ndarray of shape (n_features,)
        The column means.
    noise_variance_ : float
        The mean variance along the axes that were left out.
    n_components_, n_samples_, n_features_in_ : int
        How many axes were kept, and how many rows and columns were seen.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the input had them.

    Examples
    --------
    >>> from fastclf.decomposition import PCA
    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_
    array([[0.6, 0.8]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            None,
        ],
        "copy": ["boolean"],
        "whiten": ["boolean"],
        "svd_solver": [StrOptions({"auto", "full", "covariance_eigh", "arpack", "randomized"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "iterated_power": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
        "n_oversamples": [Interval(Integral, 1, None, closed="left")],
        "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the principal axes of the rows of `X`. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the same rows' coordinates along the axes. `y` is ignored."""
        return self._project(self._fit(X))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those seen so far. The result equals one `fit` on all of them.

        While there are fewer rows than `n_components`, there is one component for each row.
        Earlier rows cannot be measured again, so a variance that their scatter matrix does not
        resolve is 0.
        """
        check_parameters(self)
        first = "components_" not in vars(self)
        if not first and not {"_spread", "_rows"} & set(vars(self)):
            raise ValueError(
                f"fit keeps no scatter matrix for sparse rows with over {_MAX_SPARSE_SCATTER} "
                "features, so partial_fit cannot go on from it. Use partial_fit for every chunk."
            )
        statistics = summarise_ungrouped(check_rows(self, X, reset=first))
        if not first:
            seen = Scatter(
                np.array([float(self.n_samples_)]), self.mean_[None], self._seen_spread()
            )
            statistics = merge(seen, statistics)
        self._check_count(self.n_features_in_, "n_features")
        return self._fit_statistics(statistics)

    def _fit(self, X: Any) -> Matrix:
        check_parameters(self)
        forget(self, "components_", "_spread", "_rows")
        X = check_float_rows(self, X, reset=True)
        self._check_count(min(X.shape), "min(n_samples, n_features)")
        if sparse.issparse(X) and X.shape[1] > _MAX_SPARSE_SCATTER:
            self._fit_wide_sparse(X)
        elif not sparse.issparse(X) and suits_blocks(self._n_sought(min(X.shape)), *X.shape):
            self._fit_rows(frozen_floats(X))
        else:
            with np.errstate(invalid="ignore"):
                statistics = summarise_ungrouped(X)
            check_sums(self, X, statistics.means)
            self._fit_statistics(statistics, partial(summarise_along, X, statistics.means[0]))
        return X

    def _fit_wide_sparse(self, X: Matrix) -> None:
        """Leave out the empty columns if they are most, and the rest have room for every axis."""
        n, d = X.shape
        used, columns = np.unique(X.indices[: X.nnz * (4 * X.nnz < d)], return_inverse=True)
        if len(used) < n:
            self._keep(CentredSparseRows(X))
            return
        self._keep(CentredSparseRows(sparse.csr_array((X.data, columns, X.indptr), (n, len(used)))))
        for name in ("mean_", "components_"):
            narrow = getattr(self, name)
            setattr(self, name, whole := np.zeros((*narrow.shape[:-1], d)))
            whole[..., used] = narrow

    def _fit_rows(self, X: Array) -> None:
        with np.errstate(invalid="ignore"):
            mean = column_means(X)
        check_sums(self, X, mean)
        self._keep(centred := CentredDenseRows(X, mean))
        if is_rows(centred.rows):
            self._spread = centred.rows
        else:
            self._rows = centred.rows

    def _fit_statistics(self, statistics: Scatter, measure: Measure | None = None) -> Self:
        """Fit from the statistics of at least one row, as one group."""
        self._keep(SummarisedRows(statistics, measure))
        forget(self, "_rows")
        self._spread = statistics.spread
        return self

    def _seen_spread(self) -> Array:
        """Return the scatter of the rows so far. `fit` may have kept them in its place."""
        return self._spread if "_spread" in vars(self) else summarise_ungrouped(self._rows).spread

    def _stored_state(self) -> dict[str, Array]:
        """Return what stands for `_rows` in a file, which must not grow with their number."""
        return {"_spread": self._seen_spread()} if "_rows" in vars(self) else {}

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "_rows"}
        return state | self._stored_state()

    def _check_count(self, limit: int, name: str) -> None:
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(
                f"n_components={self.n_components} must be between 0 and {name}={limit}."
            )

    def _n_sought(self, limit: int) -> int:
        if isinstance(self.n_components, Integral):
            return max(1, min(int(self.n_components), limit))
        return limit

    def _keep(self, rows: CentredRows) -> None:
        limit, divisor = min(rows.n, len(rows.mean)), max(rows.n - 1, 1)
        wanted, sought = self.n_components, self._n_sought(limit)
        if is_share := wanted is not None and not isinstance(wanted, Integral):
            # So many axes hold at least the variance of so many columns. One more is for rounding.
            columns = -np.sort(-rows.squares)
            sought = min(limit, 1 + _count_for_share(columns, columns.sum() or 1, wanted))
        total = (found := rows.axes(sought)).total or 1
        wanted = _count_for_share(found.squares, total, wanted) if is_share else wanted
        kept = limit if wanted is None else min(int(wanted), limit)
        squares, components, left = resolve(rows, found, kept)
        self.n_samples_, self.n_components_, self.mean_ = rows.n, kept, rows.mean
        self.explained_variance_ = squares / divisor
        self.explained_variance_ratio_ = squares / total
        self.singular_values_ = np.sqrt(squares)
        self.noise_variance_ = left / divisor / max(limit - kept, 1)
        self.components_ = _oriented(components)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _project(self, X: Matrix) -> Array:
        deviations = np.sqrt(self.explained_variance_)
        least = deviations.min(initial=np.inf, where=deviations > 0)
        if not sparse.issparse(X):
            scores = project_centred(X, self.mean_, self.components_)
            check_sums(self, X, scores)
        elif np.sqrt(np.einsum("j,j", self.mean_, self.mean_)) > _FAR * least:
            scores = np.vstack(
                list(centred_products(normalise(X.tocsr()), self.mean_, self.components_))
            )
        else:
            scores = project_compressed(X, self.components_)
            # BLAS would wake its threads, which can take far longer than the product.
            scores -= np.einsum("kj,j->k", self.components_, self.mean_)
        if self.whiten:
            scores /= np.where(deviations > 0, deviations, np.inf)
        return np.asarray(scores)

    def transform(self, X: Any) -> Array:
        """Return the coordinates of the rows of `X` along the axes, as a dense array."""
        check_fitted(self, "components_")
        return self._project(check_float_rows(self, X))

    def inverse_transform(self, X: Any) -> Array:
        """Return the points of the original space that have the coordinates `X`."""
        check_fitted(self, "components_")
        X = check_array(X, dtype=np.float64, input_name="X", ensure_min_features=0)
        if X.shape[1] != self.n_components_:
            raise ValueError(f"X has {X.shape[1]} columns, but PCA kept {self.n_components_}.")
        scores = X * np.sqrt(self.explained_variance_) if self.whiten else X
        return scores @ self.components_ + self.mean_

    def _model_variances(self) -> Array:
        check_fitted(self, "components_")
        return np.maximum(self.explained_variance_, self.noise_variance_)

    def _check_invertible(self, variances: Array) -> None:
        flat = self.noise_variance_ == 0 and len(variances) < len(self.mean_)
        if flat or not variances.all():
            raise ValueError("The model's covariance is singular. Keep fewer components.")

    def _with_eigenvalues(self, along: Array, elsewhere: float) -> Array:
        matrix = self.components_.T * (along - elsewhere) @ self.components_
        matrix[np.diag_indices_from(matrix)] += elsewhere
        return matrix

    def get_covariance(self) -> Array:
        """Return the covariance under probabilistic PCA: `noise_variance_` off the kept axes."""
        return self._with_eigenvalues(self._model_variances(), self.noise_variance_)

    def get_precision(self) -> Array:
        """Return the inverse of `get_covariance`."""
        self._check_invertible(variances := self._model_variances())
        noise = self.noise_variance_
        return self._with_eigenvalues(1 / variances, 1 / noise if noise else 0.0)

    def score_samples(self, X: Any) -> Array:
        """Return the log-density of each dense row under probabilistic PCA."""
        self._check_invertible(variances := self._model_variances())
        centred = check_rows(self, X, csr=False) - self.mean_
        along = centred @ self.components_.T
        terms = (along**2 / variances).sum(axis=1) + np.log(2 * np.pi * variances).sum()
        if n_others := len(self.mean_) - len(variances):
            centred -= along @ self.components_
            terms += np.einsum("ij,ij->i", centred, centred) / self.noise_variance_
            terms += n_others * np.log(2 * np.pi * self.noise_variance_)
        return -terms / 2

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
