"""`SVC` and `SVR`: fixes what depends on all the rows, and adopts the cascade's result."""

import math
import time
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from fastclf._core.arrays import frozen
from fastclf._core.columns import column_moments
from fastclf._core.protocols.distributed import FitsFromDual
from fastclf.distributed._algorithms.cascade import as_subset, solve_all
from fastclf.distributed._cluster.chunks import Chunk, ChunkedRows, RowTotals
from fastclf.distributed._cluster.labels import ClassWeights


def _cell_moments(chunk: Chunk) -> tuple[float, float, float]:
    """Return the weight of the rows, and the mean and variance of all their values together."""
    means, variances = column_moments(chunk.X, frozen(chunk.weights))
    return chunk.weights.sum(), means.mean(), variances.mean() + means.var()


def _fixed_gamma(model: FitsFromDual, totals: RowTotals, n_features: int) -> Any:
    if model.gamma != "scale" or model.kernel == "linear":
        return model.gamma
    masses, means, variances = np.transpose(totals.summaries)
    offsets = means - np.average(means, weights=masses)
    if not math.isfinite(variance := np.average(variances + offsets**2, weights=masses)):
        raise ValueError("The variance of X overflows float64. Scale the features.")
    return 1 / (n_features * variance) if variance > 0 else 1.0


def _check_settings(model: FitsFromDual) -> None:
    if callable(model.kernel) or model.kernel == "precomputed":
        raise ValueError(f"A distributed fit needs a built-in kernel, not kernel={model.kernel!r}.")
    if hasattr(model, "predict_proba"):
        raise ValueError(
            "probability=True is not available in a distributed fit. Calibrate the fitted model's "
            "decision values on held-out rows."
        )


def fit_kernel_svm(model: FitsFromDual, rows: ChunkedRows) -> object:
    """Fit an `SVC` or an `SVR`."""
    _check_settings(model)
    deadline = time.monotonic() + (model.max_time or math.inf)
    totals = rows.count(is_classifier(model), _cell_moments)
    weighting = None
    if is_classifier(model):
        weighting = ClassWeights.of(totals.classes, totals.masses, vars(model)["class_weight"])
    gamma = _fixed_gamma(model, totals, rows.n_features)
    # Half of the tolerance is for the solver, and half for the rows that it does not see.
    settings = {"gamma": gamma, "tol": model.tol / 2, "verbose": False}
    template = clone(model).set_params(**settings, **({"class_weight": None} if weighting else {}))
    rows.prepare(totals, as_subset, weighting)
    fitted, slack = solve_all(template, rows, deadline)
    model._adopt_dual(*fitted, int(totals.offsets[-1]), slack, time.monotonic() > deadline)
    if weighting:
        vars(model).update(classes_=weighting.classes, class_weight_=weighting.class_weights)
    return model
