"""Nearest neighbours. Each library keeps the rows, and builds its own index of them."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import frozen
from fastclf._core.internals.sklearn_models import nearest_neighbors_class
from fastclf._interop.counterparts.base import (
    Counterpart,
    FunctionCounterpart,
    State,
    as_float32,
    defaults,
    is_float32,
    narrow_indices,
    refuse,
)


def _in_numpy(metric: Any, X: Any) -> bool:
    """Say whether scikit-learn's distances keep the rows' type. Its compiled ones are float64."""
    return metric in ("cosine", "precomputed") or (
        metric in ("euclidean", "l2") and sparse.issparse(X)
    )


def _check_signs(metric: Any, X: Any) -> None:
    """Refuse rows for which the libraries define a distance differently."""
    if metric == "braycurtis" and X is not None:
        refuse(np.asarray(X).min() < 0, "'braycurtis' is defined otherwise for negative values")


class Search(Counterpart):
    """scikit-learn's graphs, transforms and averages call these two methods."""

    shared: tuple[str, ...] = ("effective_metric_", "effective_metric_params_", "n_samples_fit_")
    deferred = ("_fit_X", "_fit_method", "_tree")
    methods: tuple[str, ...] = ("kneighbors", "radius_neighbors")

    def parameters(self, ours: Any, theirs: Any) -> State:
        from sklearn.neighbors import VALID_METRICS

        refuse(getattr(ours, "tie_break", "") == "nearest", 'it has no tie_break="nearest"')
        if ours.__sklearn_is_fitted__():
            for rows in (ours._fit_X, *ours._added_X):
                _check_signs(ours.effective_metric_, rows)
        # `algorithm` has no effect on ours, so it may name a tree that cannot take the metric.
        plain = ours.metric in VALID_METRICS.get(ours.algorithm, ()) and not ours.metric_params
        return (
            {}
            if ours.algorithm == "brute" or (plain and (ours.p or 2) >= 1)
            else {"algorithm": "auto"}
        )

    def deferred_state(self, ours: Any, theirs: Any, float32: bool) -> State:
        search = nearest_neighbors_class()
        rows = as_float32(ours._all_rows()) if float32 else ours._all_rows()
        names = defaults(search).keys() & defaults(type(ours)).keys()
        index = search(**{name: getattr(theirs, name) for name in names}).fit(narrow_indices(rows))
        return {name: vars(index)[name] for name in self.deferred}

    def restore(self, theirs: Any, ours: Any) -> None:
        from fastclf._core.checks import normalise

        super().restore(theirs, ours)
        rows = theirs._fit_X
        rows = rows.tocsr() if sparse.issparse(rows) else np.asarray(rows)
        rows = rows.astype(np.float64, copy=False) if sparse.issparse(rows) else rows
        rows = normalise(rows, keep_float32=True)
        values = rows.data if sparse.issparse(rows) else rows
        refuse(not np.isfinite(values).all(), "its rows are not all finite")
        _check_signs(theirs.metric, rows)
        ours.n_features_in_ = rows.shape[1]
        ours._store(rows)

    def prepare(self, theirs: Any, ours: Any) -> None:
        from fastclf.neighbors._search.metrics import FROM_SCIPY, effective_metric, is_compiled

        theirs._check_algorithm_metric()
        metric, parameters = effective_metric(ours.metric, ours.p, ours.metric_params)
        plain = str(metric) in FROM_SCIPY and not parameters
        gains = plain or metric == "precomputed" or is_compiled(metric, parameters)
        refuse(not gains, f"the metric {getattr(metric, '__name__', metric)!r} is not compiled")

    def check_rows(self, theirs: Any, X: Any) -> None:
        _check_signs(theirs.metric, X)

    def check_shortcut(self, theirs: Any, data: Any, scaled: bool) -> None:
        # Such splits come back with the scaler's outputs, whose signs can be read.
        refuse(scaled and theirs.metric == "braycurtis", "a scaler may give negative values")

    def float32_output(self, theirs: Any, method: str, X: Any, trained: bool) -> bool:
        if not (trained and method.endswith("neighbors")):
            return False
        X = theirs._fit_X if X is None else X
        return is_float32(X) and _in_numpy(theirs.effective_metric_, X)


class Classifier(Search):
    shared = (*Search.shared, "classes_", "outputs_2d_", "outlier_label_")
    methods = (*Search.methods, "predict", "predict_proba")

    def state(self, ours: Any) -> State:
        return super().state(ours) | {"_y": ours._codes.T if ours.outputs_2d_ else ours._codes[0]}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours._codes = np.array(theirs._y.reshape(ours.n_samples_fit_, -1).T, np.intp, order="C")
        counts = [len(c) for c in (ours.classes_ if ours.outputs_2d_ else [ours.classes_])]
        known = ours._codes.min() >= 0 and (ours._codes.max(axis=1) < counts).all()
        refuse(not known, "a row's label is none of its classes")


class RadiusClassifier(Classifier):
    methods = (*Search.methods, "predict_proba")  # scikit-learn's `predict` passes on its warning.


class Regressor(Search):
    shared = (*Search.shared, "_y")

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours._y = frozen(theirs._y)
        refuse(len(ours._y) != ours.n_samples_fit_, "its targets do not fit its rows")

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        return ("_y",) * is_float32(y)


class RadiusRegressor(Regressor):
    methods = (*Search.methods, "predict")  # scikit-learn's has a loop in Python.

    def float32_output(self, theirs: Any, method: str, X: Any, trained: bool) -> bool:
        if method == "predict":
            return is_float32(theirs._y)
        return super().float32_output(theirs, method, X, trained)


class Transformer(Search):
    def state(self, ours: Any) -> State:
        return super().state(ours) | {"_n_features_out": ours.n_samples_fit_}


class OutlierFactor(Search):
    shared = (*Search.shared, "n_neighbors_", "negative_outlier_factor_", "offset_", "_lrd")
    methods = (*Search.methods, "score_samples")

    def state(self, ours: Any) -> State:
        # Of each row's distances, scikit-learn reads only the last.
        shape = ours.n_samples_fit_, ours.n_neighbors_
        return super().state(ours) | {
            "_distances_fit_X_": np.broadcast_to(ours._k_distances[:, None], shape)
        }

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours._k_distances, ours.offset_ = theirs._distances_fit_X_[:, -1], float(theirs.offset_)
        for name in ("_k_distances", "_lrd", "negative_outlier_factor_"):
            vars(ours)[name] = np.array(vars(ours)[name], np.float64).reshape(ours.n_samples_fit_)

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        return ("negative_outlier_factor_", "_lrd", "_distances_fit_X_", "offset_") * is_float32(X)

    def float32_output(self, theirs: Any, method: str, X: Any, trained: bool) -> bool:
        if method == "score_samples":
            return trained and is_float32(X)
        return super().float32_output(theirs, method, X, trained)


class Graph(FunctionCounterpart):
    def call(self, load: Any, arguments: State) -> Any:
        X, metric = arguments["X"], arguments.get("metric", "minkowski")
        _check_signs(metric, X)
        graph = super().call(load, arguments)
        metric = "euclidean" if (metric, arguments.get("p", 2)) == ("minkowski", 2) else metric
        narrow = arguments.get("mode") == "distance" and is_float32(X) and _in_numpy(metric, X)
        return as_float32(graph) if narrow else graph


COUNTERPARTS = {
    "NearestNeighbors": Search(),
    "KNeighborsClassifier": Classifier(),
    "RadiusNeighborsClassifier": RadiusClassifier(),
    "KNeighborsRegressor": Regressor(),
    "RadiusNeighborsRegressor": RadiusRegressor(),
    "KNeighborsTransformer": Transformer(),
    "RadiusNeighborsTransformer": Transformer(),
    "LocalOutlierFactor": OutlierFactor(),
    "*": Graph(),
}
