"""Discriminant analysis."""

from typing import Any

import numpy as np

from fastclf._interop.counterparts.base import Counterpart, State, as_float32, is_float32, refuse

_LINEAR_ARRAYS = (
    *("priors_", "means_", "xbar_", "scalings_", "explained_variance_ratio_"),
    *("coef_", "intercept_"),
)
_SHRUNK = 1e-4  # So much keeps every variance above the floor that fastclf puts under it.


def _check_solver(theirs: Any) -> None:
    """In a grid, the settings that scikit-learn refuses must fail."""
    shrinks = theirs.shrinkage is not None or theirs.covariance_estimator is not None
    refuse(shrinks and theirs.solver == "svd", "the solver 'svd' does not take shrinkage")


class Linear(Counterpart):
    shared = (*_LINEAR_ARRAYS, "classes_")
    methods = ()

    def parameters(self, ours: Any, theirs: Any) -> State:
        return {"solver": "svd"}  # With any other, `transform` does not centre the rows, or fails.

    def state(self, ours: Any) -> State:
        count = ours._n_features_out
        state = super().state(ours) | {"_max_components": count, "_n_features_out": count}
        kept = ours.store_covariance or ours.solver != "svd"
        return state | ({"covariance_": ours.covariance_} if kept else {})

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        n_classes, d = theirs.means_.shape
        # "lsqr" finds no directions, and "eigen" does not centre them.
        state = {"xbar_": np.zeros(d), "scalings_": np.empty((d, 0)), **vars(ours)}
        state["scalings_"] = state["scalings_"][:, : n_classes - 1]
        count = state["scalings_"].shape[1]
        state["explained_variance_ratio_"] = state.get("explained_variance_ratio_", [])[:count]
        vars(ours).update(
            {name: np.array(state[name], float, order="C") for name in _LINEAR_ARRAYS}
        )
        if "covariance_" in vars(theirs):
            ours.covariance_ = np.array(theirs.covariance_, float)
        # scikit-learn keeps no scatter, so there is nothing for `partial_fit` to go on from.
        ours.eigenvalues_, ours.rank_ = np.full(count, np.nan), count
        ours._counts, ours._spread = np.zeros(n_classes), np.empty((0, d))

    def prepare(self, theirs: Any, ours: Any) -> None:
        _check_solver(theirs)
        refuse(theirs.solver == "eigen", "the solver 'eigen' has other directions")
        weighted = theirs.priors is not None and (
            theirs.solver == "lsqr" or theirs.store_covariance
        )
        refuse(weighted, "priors that weight the covariance")

    def check_data(self, theirs: Any, X: Any, y: Any) -> None:
        n_rows, n_features = np.shape(X)
        n_classes, shrinkage = len(np.unique(y)), theirs.shrinkage
        # Ledoit and Wolf's rule shrinks nothing in a class of two rows.
        shrunk = n_rows > 2 * n_classes if shrinkage == "auto" else (shrinkage or 0) >= _SHRUNK
        # Each class's mean uses up one row, so the scatter is singular from here on.
        refuse(n_features > n_rows - n_classes and not shrunk, "more features than rows")

    def fit(self, ours: Any, method: str, /, X: Any, y: Any) -> Any:
        # Only `transform` would differ, so validation keeps its shortcuts.
        refuse(ours.priors is not None and len(ours.priors) > 2, "priors that turn the directions")
        return ours.fit(X, y)

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        widened = (
            theirs.shrinkage not in (None, "auto") and len(getattr(theirs, "classes_", ())) > 2
        )
        return (("priors_", "means_") if widened else _LINEAR_ARRAYS) * is_float32(X)


def _whitener(variances: Any, axes: Any) -> Any:
    """Return the lower triangular W, with a positive diagonal, whose W'W is the precision."""
    upper: Any = np.linalg.qr((axes / np.sqrt(variances, dtype=float)).T[:, ::-1], mode="r")
    return (upper * np.sign(upper.diagonal())[:, None])[::-1, ::-1]


class Quadratic(Counterpart):
    shared = ("classes_", "priors_", "means_", "covariance_")
    deferred = ("scalings_", "rotations_")
    methods = ("predict", "predict_proba", "predict_log_proba", "decision_function")

    def deferred_state(self, ours: Any, theirs: Any, float32: bool) -> State:
        state = {"scalings_": ours.scalings_, "rotations_": ours.rotations_}
        return as_float32(state) if float32 else state

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours.means_, ours.priors_ = np.array(theirs.means_, float), np.array(theirs.priors_, float)
        (n_classes, d), variances = ours.means_.shape, theirs.scalings_
        refuse(any(len(v) < d or v.min() <= 0 for v in variances), "a covariance is singular")
        refuse(
            not n_classes == len(variances) == len(ours.priors_),
            "its attributes do not fit together",
        )
        ours._whiteners = np.vstack([*map(_whitener, variances, theirs.rotations_)])

    def prepare(self, theirs: Any, ours: Any) -> None:
        _check_solver(theirs)

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        return ("means_", "covariance_") * is_float32(X)

    def float32_output(self, theirs: Any, method: str, X: Any, trained: bool) -> bool:
        return False


COUNTERPARTS = {
    "LinearDiscriminantAnalysis": Linear(),
    "QuadraticDiscriminantAnalysis": Quadratic(),
}
