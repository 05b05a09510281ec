"""Support vector machines."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn_models import check_liblinear_solver
from fastclf._interop.counterparts.base import (
    Counterpart,
    State,
    check_iterations,
    narrow_indices,
    refuse,
)
from fastclf._interop.counterparts.linear_model import Liblinear

_PRIVATE_ROWS = "_BaseLibSVM__Xfit"


def _with_zeros(coefficients: Any, like: Any) -> Any:
    """Store every entry, since LIBSVM reads a sparse matrix's `data` as the whole table."""
    n_rows, n = coefficients.shape
    columns, pointers = np.tile(np.arange(n), n_rows), n * np.arange(n_rows + 1)
    return narrow_indices(type(like)((coefficients.ravel(), columns, pointers), shape=(n_rows, n)))


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def hyperplane_vectors(model: Any, n_classes: int) -> tuple[Array, Any, Array]:
    """Return coefficients, vectors and each class's count of them, with one vector for a pair.

    A pair's weights count 1 in its first class, and the origin counts -1 in its second, so that
    the coefficients sum to zero as in any other model.
    """
    first, second = np.triu_indices(n_classes, 1)
    weights = sparse.csr_array(model._sign * model.coef_)
    vectors = sparse.vstack([weights, sparse.csr_array((n_classes - 1, weights.shape[1]))], "csr")
    rivals = np.eye(n_classes - 1, dtype=np.int8)
    coefficients = np.vstack([rivals[second - 1], -rivals.cumsum(axis=0, dtype=np.int8)])
    order = np.argsort(owners := np.append(first, np.arange(1, n_classes)), kind="stable")
    return coefficients[order], vectors[order], np.bincount(owners)


def _sum_is_inexact(ours: Any) -> bool:
    """Say whether LIBSVM's sum over the support vectors would miss a linear model by over `tol`."""
    if ours.kernel != "linear" or len(ours.support_) == 0:
        return False
    vectors = ours.support_vectors_
    error = np.finfo(float).eps * (abs(ours._coefficients()) @ row_norms(vectors, True)).max()
    if ours._hyperplanes is not None:
        summed = copy.copy(ours)
        summed._hyperplanes = None
        error += abs(vectors @ (summed.coef_ - ours.coef_).T).max()
    return bool(error > ours.tol)


class KernelSVM(Counterpart):
    """The regressors and `OneClassSVM`. LIBSVM holds them as a pair of classes."""

    shared: tuple[str, ...] = (
        *("support_", "support_vectors_", "dual_coef_", "intercept_", "offset_"),
        *("shape_fit_", "fit_status_", "n_iter_", "_gamma"),
    )
    methods = (
        "predict",
        "predict_proba",
        "predict_log_proba",
        "decision_function",
        "score_samples",
    )

    def state(self, ours: Any) -> State:
        state, vectors, counts = super().state(ours), ours.support_vectors_, ours.n_support_
        coefficients, is_sparse = ours._sign * ours._coefficients(), sparse.issparse(vectors)
        if _sum_is_inexact(ours):
            by_vector, planes, counts = hyperplane_vectors(ours, max(len(counts), 2))
            coefficients = np.array(by_vector.T, np.float64, order="C")
            vectors = type(vectors)(planes) if is_sparse else planes.toarray()
            state["support_"] = np.resize(ours.support_, len(by_vector))
        if not hasattr(ours, "classes_"):
            counts = np.full(2, vectors.shape[0] or len(ours.support_))
        if is_sparse:
            vectors = narrow_indices(vectors)
            coefficients = _with_zeros(coefficients, vectors)
        if callable(ours.kernel):
            state[_PRIVATE_ROWS] = ours._training_rows
        sigmoids = (getattr(ours, name, np.empty(0)) for name in ("probA_", "probB_"))
        return state | {
            "support_vectors_": vectors,
            "dual_coef_": ours._sign * coefficients,
            "_dual_coef_": coefficients,
            "_intercept_": ours._sign * ours.intercept_,
            "_n_support": counts.astype(np.int32),
            "_num_iter": np.atleast_1d(ours.n_iter_),
            "_sparse": is_sparse,
            **dict(zip(("_probA", "_probB"), sigmoids, strict=True)),
            "_effective_probability": len(getattr(ours, "probA_", ())) > 0,
        }

    def restore(self, theirs: Any, ours: Any) -> None:
        from fastclf._core.checks import normalise

        super().restore(theirs, ours)
        state, n_pairs = vars(theirs), len(theirs.intercept_)
        counts = state["_n_support"] if hasattr(ours, "classes_") else [len(theirs.support_)]
        ours.n_support_ = np.array(counts, np.int32)
        if callable(ours.kernel):
            ours._training_rows = state[_PRIVATE_ROWS]
        elif ours.kernel != "precomputed":
            ours.support_vectors_ = normalise(theirs.support_vectors_)
        # scikit-learn predicts from the private copies.
        coefficients = _dense(state["_dual_coef_"])
        ours.dual_coef_, ours.intercept_ = (
            ours._sign * coefficients,
            ours._sign * state["_intercept_"],
        )
        self._check_shapes(ours)
        if sparse.issparse(ours.support_vectors_):
            ours.dual_coef_ = type(ours.support_vectors_)(ours.dual_coef_)
        ours._gamma, ours.converged_ = float(ours._gamma), not ours.fit_status_
        ours.kkt_violation_, ours.dual_objective_, ours.margin_ = np.full((3, n_pairs), np.nan)
        vars(ours).setdefault("n_iter_", self._no_iterations(n_pairs))

    def _no_iterations(self, n_pairs: int) -> Any:
        return 0

    def _check_shapes(self, ours: Any) -> None:
        """Refuse attributes that were set by hand and disagree: compiled code checks no bounds."""
        n_vectors, n_classes = int(ours.n_support_.sum()), max(len(ours.n_support_), 2)
        shapes = [ours.dual_coef_.shape, ours.intercept_.shape, ours.support_.shape]
        expected = [(n_classes - 1, n_vectors), (n_classes * (n_classes - 1) // 2,), (n_vectors,)]
        if not (callable(ours.kernel) or ours.kernel == "precomputed"):
            shapes.append(ours.support_vectors_.shape)
            expected.append(
                (n_vectors, vars(ours).setdefault("n_features_in_", ours.shape_fit_[1]))
            )
        refuse(
            shapes != expected or ours.n_support_.min() < 0, "its attributes do not fit together"
        )

    def prepare(self, theirs: Any, ours: Any) -> None:
        from fastclf._interop.conventions import svm

        check_iterations(theirs)
        ours.__class__ = getattr(svm, type(ours).__name__)

    def draws_seed(self, theirs: Any) -> bool:
        return True


class KernelClassifier(KernelSVM):
    shared = (*KernelSVM.shared, "classes_", "class_weight_")

    def own_parameters(self, theirs: Any) -> State:
        return {"probability": theirs.probability != "deprecated" and theirs.probability}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        refuse(len(ours.classes_) != len(ours.n_support_), "a class had no weight in its fit")
        ours.probA_, ours.probB_ = theirs._probA, theirs._probB

    def _no_iterations(self, n_pairs: int) -> Any:
        return np.zeros(n_pairs, np.int32)


class LinearSVM(Liblinear):
    def prepare(self, theirs: Any, ours: Any) -> None:
        super().prepare(theirs, ours)
        if theirs.dual != "auto":
            check_liblinear_solver(getattr(theirs, "penalty", "l2"), theirs.loss, theirs.dual)


COUNTERPARTS = {
    "SVC": KernelClassifier(),
    "NuSVC": KernelClassifier(),
    "SVR": KernelSVM(),
    "NuSVR": KernelSVM(),
    "OneClassSVM": KernelSVM(),
    "LinearSVC": LinearSVM(),
    "LinearSVR": LinearSVM(),
    "l1_min_c": None,  # One product, in either library.
}
