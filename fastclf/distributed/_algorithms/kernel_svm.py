"""`SVC` and `SVR`: fixes what depends on all the rows, and adopts the cascade's result."""

import math
import time
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from fastclf._core.arrays import Array, frozen
from fastclf._core.columns import column_moments
from fastclf.distributed._algorithms.cascade import Trial, as_subset, solve_all
from fastclf.distributed._cluster.chunks import Census, Chunk, Rows
from fastclf.distributed._cluster.labels import Weighing


def _cell_moments(chunk: Chunk) -> tuple[float, float, float]:
    """Return the weight of the rows, and the mean and variance of all their values together."""
    means, variances = column_moments(chunk.X, frozen(chunk.weights))
    return chunk.weights.sum(), means.mean(), variances.mean() + means.var()


def _fixed_gamma(model: Any, census: Census) -> Any:
    if model.gamma != "scale" or model.kernel == "linear":
        return model.gamma
    masses, means, variances = np.transpose(census.notes)
    offsets = means - np.average(means, weights=masses)
    if not math.isfinite(variance := np.average(variances + offsets**2, weights=masses)):
        raise ValueError("The variance of X overflows float64. Scale the features.")
    return 1 / (model.n_features_in_ * variance) if variance > 0 else 1.0


def _check_settings(model: Any) -> None:
    if callable(model.kernel) or model.kernel == "precomputed":
        raise ValueError(f"A distributed fit needs a built-in kernel, not kernel={model.kernel!r}.")
    if hasattr(model, "predict_proba"):
        raise ValueError(
            "probability=True is not available in a distributed fit. Calibrate the fitted model's "
            "decision values on held-out rows."
        )


def _adopt(model: Any, trial: Trial, slack: Array, census: Census, out_of_time: bool) -> None:
    """Make the last fit's result the model's own, as if it had been fitted on all the rows."""
    params, n_rows = model.get_params(), int(census.offsets[-1])
    vars(model).update({k: v for k, v in trial.model.__getstate__().items() if k not in params})
    model.support_ = trial.ids[model.support_].astype(np.int32 if n_rows < 2**31 else np.int64)
    model.shape_fit_ = (n_rows, model.n_features_in_)
    # Both rows that set the gap may be outside the set. The last fit's own violation then stands
    # for the rounding of their slacks.
    model.kkt_violation_ = 2 * slack + model.kkt_violation_
    model.converged_ = bool((model.kkt_violation_ <= model.tol).all())
    model.fit_status_ = int(not model.converged_)
    model._warn_unless_converged(out_of_time, stacklevel=5)


def fit_machine(model: Any, rows: Rows) -> Any:
    """Fit an `SVC` or an `SVR`."""
    _check_settings(model)
    deadline = time.monotonic() + (model.max_time or math.inf)
    census = rows.census(is_classifier(model), _cell_moments)
    weighing = None
    if is_classifier(model):
        weighing = Weighing.of(census.classes, census.masses, model.class_weight)
    # Half of the tolerance is for the solver, and half for the rows that it does not see.
    settings = {"gamma": _fixed_gamma(model, census), "tol": model.tol / 2, "verbose": False}
    template = clone(model).set_params(**settings, **({"class_weight": None} if weighing else {}))
    rows.prepare(census, as_subset, weighing)
    trial, slack = solve_all(template, rows, deadline)
    _adopt(model, trial, slack, census, time.monotonic() > deadline)
    if weighing:
        model.classes_, model.class_weight_ = weighing.classes, weighing.class_weights
    return model
