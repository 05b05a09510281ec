"""Principal components."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._interop.counterparts.base import Counterpart, State, is_float32, refuse

_ARRAYS = (
    *("mean_", "components_", "singular_values_"),
    *("explained_variance_", "explained_variance_ratio_"),
)


class PCA(Counterpart):
    shared = (*_ARRAYS, "noise_variance_", "n_components_", "n_samples_")
    methods = ("fit_transform",)

    def state(self, ours: Any) -> State:
        state = super().state(ours)
        if ours.whiten:  # scikit-learn would magnify the rounding along an axis without variance.
            state["components_"] = ours.components_ * (ours.explained_variance_ > 0)[:, None]
        return state

    def own_parameters(self, theirs: Any) -> State:
        chosen = theirs.n_components == "mle" and "n_components_" in vars(theirs)
        return {"n_components": int(theirs.n_components_)} if chosen else {}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        vars(ours).update(
            {name: np.array(vars(theirs)[name], float, order="C") for name in _ARRAYS}
        )
        ours.noise_variance_, ours.n_components_ = (
            float(ours.noise_variance_),
            len(ours.components_),
        )

    def check_data(self, theirs: Any, X: Any, y: Any) -> None:
        fewer = theirs.svd_solver == "arpack" or (
            theirs.svd_solver == "auto" and sparse.issparse(X)
        )
        refuse(fewer and theirs.n_components is None, "ARPACK leaves out the last component")

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        return (*_ARRAYS, "noise_variance_") * is_float32(X)


COUNTERPARTS = {"PCA": PCA()}
