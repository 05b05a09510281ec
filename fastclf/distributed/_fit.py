"""Chooses the distributed algorithm for an estimator."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastclf._core.internals.sklearn import check_parameters
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from fastclf.distributed._algorithms.kernel_svm import fit_kernel_svm
from fastclf.distributed._algorithms.scatter import fit_components, fit_discriminant, fit_quadratic
from fastclf.distributed._algorithms.sharded_neighbors import fit_neighbors
from fastclf.distributed._algorithms.summed_loss import fit_linear_svc, fit_logistic
from fastclf.distributed._cluster.chunks import ChunkedRows
from fastclf.linear_model import LogisticRegression
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, SVR, LinearSVC

_Estimator = TypeVar("_Estimator")
_Algorithm = Callable[[_Estimator, ChunkedRows], object]


def _by(algorithm: _Algorithm[_Estimator], kind: type[_Estimator]) -> dict[type, _Algorithm[Any]]:
    """Pair the two, so that the type checker holds the estimator to the algorithm's protocol."""
    return {kind: algorithm}


_ALGORITHMS = {
    **_by(fit_neighbors, KNeighborsClassifier),
    **_by(fit_discriminant, LinearDiscriminantAnalysis),
    **_by(fit_linear_svc, LinearSVC),
    **_by(fit_logistic, LogisticRegression),
    **_by(fit_components, PCA),
    **_by(fit_quadratic, QuadraticDiscriminantAnalysis),
    **_by(fit_kernel_svm, SVC),
    **_by(fit_kernel_svm, SVR),
}


def fit(estimator: BaseEstimator, X: Any, y: Any = None, *, sample_weight: Any = None) -> Any:
    """Fit a model on rows that stay on the cluster. It equals the fit on one machine.

    The work runs on the current `dask.distributed.Client`, or else on Dask's local scheduler.

    Parameters
    ----------
    estimator : estimator
        fastclf's `KNeighborsClassifier`, `LinearDiscriminantAnalysis`, `LinearSVC`,
        `LogisticRegression`, `PCA`, `QuadraticDiscriminantAnalysis`, `SVC` or `SVR`. It is not
        changed.
    X : Dask array or DataFrame of shape (n_rows, n_features)
        The rows. A chunk may have any size, and may lack some classes.
    y : Dask array, Dask Series or array-like of shape (n_rows,)
        The targets, in the order of the rows and in any chunks; ignored for `PCA`.
    sample_weight : like `y`, optional
        For the estimators whose own `fit` takes it.

    Returns
    -------
    estimator
        A fitted copy of `estimator`. For nearest neighbours, it is a handle on shards that stay
        on the workers, with `predict`, `predict_proba`, `kneighbors` and `score`.

    Raises
    ------
    MemoryError
        If a kernel machine's support vectors do not fit on one worker.
    """
    kind = type(estimator)
    if kind not in _ALGORITHMS:
        names = ", ".join(supported.__name__ for supported in _ALGORITHMS)
        raise TypeError(
            f"{kind.__module__}.{kind.__name__} cannot be fitted in chunks. These estimators of "
            f"fastclf can: {names}."
        )
    model, tags = clone(estimator), get_tags(estimator)
    check_parameters(model)
    if y is None and tags.target_tags.required:
        raise ValueError(f"{kind.__name__} needs y.")
    if sample_weight is not None and not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{kind.__name__} does not take sample_weight.")
    rows = ChunkedRows(
        X, y if tags.target_tags.required else None, sample_weight, tags.input_tags.sparse
    )
    model.n_features_in_ = rows.n_features
    if all(isinstance(name, str) for name in getattr(X, "columns", [None])):
        model.feature_names_in_ = np.asarray(X.columns, dtype=object)
    return _ALGORITHMS[kind](model, rows)
