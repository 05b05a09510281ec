"""From the names and parameters of metrics to the few that the compiled loops know."""

import math
from typing import Any

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._search.loops.distance import (
    CHEBYSHEV,
    COSINE,
    EUCLIDEAN,
    HAMMING,
    MANHATTAN,
    MINKOWSKI,
    SQEUCLIDEAN,
    Metric,
)

_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
_KINDS = {2.0: EUCLIDEAN, 1.0: MANHATTAN, math.inf: CHEBYSHEV}
_NAMED_KINDS = {"cosine": COSINE, "hamming": HAMMING, "sqeuclidean": SQEUCLIDEAN}
_PARAMETERS = {"minkowski": {"p", "w"}, "mahalanobis": {"V", "VI"}, "seuclidean": {"V"}}
_NO_FACTOR = frozen(np.empty((0, 0)))

#: Metrics that `compile_metric` translates.
COMPILED = {*_ALIASES, *_POWERS, *_PARAMETERS, *_NAMED_KINDS}
#: Metrics whose distances SciPy computes if they have parameters.
FROM_SCIPY = {"braycurtis", "canberra", "correlation", "jaccard", "sqeuclidean"}


def effective_metric(name: Any, p: float | None, params: dict | None) -> tuple[Any, dict]:
    """Return the metric and its parameters, with Minkowski's special cases under their names."""
    params = dict(params or {})
    if name not in ("minkowski", "p"):
        return name, params
    p, w = params.pop("p", p), params.pop("w", None)
    if p is None or not p > 0:
        raise ValueError(f"The minkowski metric needs p > 0, but p is {p}.")
    special = [name for name, power in _POWERS.items() if power == p and w is None]
    return (special[0], params) if special else ("minkowski", params | {"p": p, "w": w})


def _parameter(params: dict, key: str, shape: tuple[int, ...]) -> Array:
    value = np.asarray(params[key], dtype=np.float64)
    if value.shape != shape:
        raise ValueError(f"metric_params[{key!r}] has shape {value.shape}, but X needs {shape}.")
    if not np.isfinite(value).all():
        raise ValueError(f"metric_params[{key!r}] contains NaN or infinity.")
    return value


def _whitening(params: dict, d: int) -> Array:
    """Return a matrix L such that the Mahalanobis distance is the length of ``L (x - z)``."""
    if not params:
        raise ValueError(
            "The mahalanobis metric needs metric_params={'V': covariance} or {'VI': its inverse}."
        )
    key = "VI" if "VI" in params else "V"
    matrix = _parameter(params, key, (d, d))
    # Take the units out first, or the small eigenvalues drown in the large ones.
    units = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / units / units[:, None])
    if key == "V" and values[0] > 1e-15 * d * values[-1]:
        return np.asarray((vectors / np.sqrt(values)).T / units)
    if key == "VI" and values[0] >= -1e-8 * values[-1]:
        return np.asarray((vectors * np.sqrt(values.clip(0))).T * units)
    kind = "definite" if key == "V" else "semidefinite"
    raise ValueError(f"metric_params[{key!r}] is not positive {kind}.")


def _factor(name: str, p: float, params: dict, d: int) -> Array:
    if name == "mahalanobis":
        return _whitening(params, d)
    if name == "seuclidean":
        if "V" not in params or not ((variances := _parameter(params, "V", (d,))) > 0).all():
            raise ValueError("The seuclidean metric needs metric_params={'V': positive variances}.")
        return np.asarray(variances[None] ** -0.5)
    if params.get("w") is None:
        return _NO_FACTOR
    if ((weights := _parameter(params, "w", (d,))) < 0).any():
        raise ValueError("metric_params['w'] has a negative weight.")
    return np.where(weights > 0, weights ** (1 / p), 0.0)[None]


def is_compiled(name: Any, params: dict) -> bool:
    """Say whether `compile_metric` is to translate an effective metric."""
    return isinstance(name, str) and name in COMPILED and not (params and name in FROM_SCIPY)


def compile_metric(name: str, params: dict, n_features: int) -> Metric:
    """Translate an effective metric from `COMPILED`, and check its parameters."""
    name = _ALIASES.get(name, name)
    if unknown := sorted(set(params) - _PARAMETERS.get(name, set())):
        raise ValueError(f"metric_params has {unknown}, which the {name} metric does not take.")
    p = float(params.get("p", _POWERS.get(name, 2.0)))
    kind = _NAMED_KINDS.get(name, _KINDS.get(p, MINKOWSKI))
    return Metric(kind, p, frozen(_factor(name, p, params, n_features)))


def takes_sparse(metric: Metric) -> bool:
    """Say whether the scan of CSR rows knows a metric."""
    return metric.kind <= MANHATTAN and not len(metric.factor)


def unit_rows(X: Array) -> Array:
    """Scale rows of any magnitude to length 1. Rows of zeros stay as they are."""
    X = X / np.maximum(abs(X).max(axis=1, keepdims=True), 5e-324)
    return np.asarray(X / np.maximum(np.sqrt(np.einsum("ij,ij->i", X, X)), 1.0)[:, None])
