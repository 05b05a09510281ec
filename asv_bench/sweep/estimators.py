"""Draw each estimator's parameters for a shape of data, and estimate the cost.

A function returns None for a shape that the estimator does not take.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from sweep import answers, objectives
from sweep.data import Shape, as_float64
from sweep.draws import Call, FromData, log_uniform, sometimes
from sweep.task import Task

PENALTIES = [0.01, 0.1, 10, 100, 10_000]
SPARSE_METRICS = ["euclidean", "cosine", "manhattan"]
DENSE_METRICS = [
    *SPARSE_METRICS,
    *("sqeuclidean", "chebyshev", "minkowski", "seuclidean", "mahalanobis", "hamming"),
    *("braycurtis", "canberra", "correlation", "jaccard"),
]
TIGHTER_KERNEL = ({"tol": 1e-5}, {"tol": 1e-8})
TIGHTER_LINEAR = tuple({"tol": 10.0**-digits, "max_iter": 10**6} for digits in (4, 5, 6, 7, 8, 10))


def kernel_svm(name: str, rng: Random, shape: Shape) -> Task:
    """Draw one of the five kernel machines."""
    params = sometimes(rng, 0.5, kernel=["linear", "poly", "sigmoid"])
    if name in ("SVC", "SVR", "NuSVR"):
        params |= sometimes(rng, 0.5, C=PENALTIES[:-1] if params else PENALTIES)
    if name in ("NuSVC", "NuSVR", "OneClassSVM"):
        params |= sometimes(rng, 0.7, nu=[0.02, 0.1, 0.3])
    if params.get("kernel") != "linear":
        params |= sometimes(rng, 0.25, gamma=["auto", float(f"{5 / shape.stored:.1g}")])
    if name == "SVC":
        params |= sometimes(rng, 0.15, class_weight=["balanced"], probability=[True])
    classes = shape.classes if name.endswith("SVC") else 2
    folds = 5 if "probability" in params else 1
    kernel = shape.rows * (folds * shape.rows + shape.queries) * (shape.stored / 8 + 4)
    pairs = classes**2 * (5000 * folds + shape.queries * (classes if folds > 1 else 2))
    return Task(
        Call(f"svm.{name}", params),
        kernel + pairs,
        answers.finite_output if params.get("kernel") == "sigmoid" else answers.decision_values,
        method="predict_proba" if folds > 1 else "predict",
        regression=name.endswith("SVR"),
        tighter=TIGHTER_KERNEL,
        granted=200 * 2**20,
    )


def logistic(rng: Random, shape: Shape) -> Task:
    """Draw a penalty, with the solver that a user of scikit-learn would pick for it."""
    params = sometimes(rng, 0.5, C=PENALTIES, l1_ratio=[0.0, 0.5, 1.0, 1.0])
    l1_ratio = params.get("l1_ratio", 0.0)
    liblinear = l1_ratio == 1 and shape.classes == 2
    if l1_ratio:
        params["solver"] = "liblinear" if liblinear else "saga"
    elif rng.random() < 0.1:
        params["C"] = math.inf
    if not liblinear:
        params |= sometimes(rng, 0.1, class_weight=["balanced"], fit_intercept=[False])
    C = params.get("C", 1.0)
    return Task(
        Call("linear_model.LogisticRegression", params),
        _linear_cost(shape, 100 if l1_ratio else 40),
        partial(objectives.logistic, C=C, l1_ratio=l1_ratio, liblinear=liblinear),
        method=rng.choice(["predict", "predict_proba"]),
        tighter=TIGHTER_LINEAR,
    )


def logistic_cv(rng: Random, shape: Shape) -> Task:
    """Draw a path of penalties."""
    params = sometimes(rng, 0.3, Cs=[4, 20], cv=[3], scoring=["neg_log_loss"])
    if rng.random() < 0.25:
        params |= {"l1_ratios": [1.0], "solver": "liblinear" if shape.classes == 2 else "saga"}
    call = Call("linear_model.LogisticRegressionCV", params)
    return Task(call, _linear_cost(shape, 1500), answers.accuracy, tighter=TIGHTER_LINEAR)


def linear_svc(rng: Random, shape: Shape) -> Task:
    """Draw a loss and a penalty."""
    params = rng.choice([{}, {}, {"loss": "hinge"}, {"penalty": "l1"}])
    params |= sometimes(rng, 0.5, C=PENALTIES) | sometimes(rng, 0.15, fit_intercept=[False])
    call = Call("svm.LinearSVC", params)
    return Task(call, _linear_cost(shape, 100), objectives.linear_svc, tighter=TIGHTER_LINEAR)


def linear_svr(rng: Random, shape: Shape) -> Task:
    """Draw a loss and a penalty."""
    params = sometimes(rng, 0.4, C=PENALTIES, epsilon=[0.1], loss=["squared_epsilon_insensitive"])
    cost = 300 * (shape.size + shape.features)
    call = Call("svm.LinearSVR", params)
    return Task(call, cost, objectives.linear_svr, regression=True, tighter=TIGHTER_LINEAR)


def perceptron(rng: Random, shape: Shape) -> Task:
    """Draw a penalty, and `fit` or `partial_fit`."""
    params = sometimes(rng, 0.3, penalty=["l2", "l1", "elasticnet"], shuffle=[False])
    batches = _draw_batches(rng, shape, 0.4)
    cost = _linear_cost(shape, 15) + batches * shape.features * shape.classes
    # The last few rows decide the weights, and on narrow rows the score too.
    answer = partial(answers.accuracy, slack=0.3) if shape.stored > 4 else answers.finite_output
    return Task(Call("linear_model.Perceptron", params), cost, answer, batches=batches)


def nearest_neighbors(name: str, method: str, rng: Random, shape: Shape) -> Task:
    """Draw a metric and a number of neighbours."""
    params = _draw_metric(rng, shape)
    if rng.random() < 0.6:
        params["n_neighbors"] = log_uniform(rng, 1, min(200, shape.rows // 3))
    if method == "predict":
        params |= sometimes(rng, 0.3, weights=["distance"])
    answer, queries, batches = answers.nearest_neighbors, shape.queries, 0
    if name == "LocalOutlierFactor":
        params["novelty"], queries = True, queries + shape.rows
        answer = answers.outlier_factors if shape.regular and len(params) < 3 else answer
    elif "metric_params" not in params and params.get("n_neighbors", 5) <= 5:
        batches = _draw_batches(rng, shape, 0.2)
    if name == "KNeighborsClassifier":
        method = rng.choice(["predict", "predict_proba"])
    cost = _search_cost(shape, params, queries) + queries * params.get("n_neighbors", 5) * 200
    call, regression = Call(f"neighbors.{name}", params), name.endswith("Regressor")
    task = Task(call, cost, answer, method, regression=regression, lazy=True, batches=batches)
    return replace(task, share_returned=params.get("n_neighbors", 5) / shape.rows)


def radius_neighbors(name: str, method: str, rng: Random, shape: Shape) -> Task:
    """Draw a metric, and a radius that holds some share of the rows."""
    metric, share = _draw_metric(rng, shape), rng.choice([0.002, 0.02, 0.2])
    params = metric | {"radius": FromData(f"{share:.1%} of pairs", partial(_radius, metric, share))}
    if name.endswith("Classifier"):
        params["outlier_label"] = "most_frequent"
    cost = _search_cost(shape, params, shape.queries) + 400 * share * shape.rows * shape.queries
    call, regression = Call(f"neighbors.{name}", params), name.endswith("Regressor")
    task = Task(call, cost, answers.neighborhood_sizes, method, regression=regression, lazy=True)
    return replace(task, share_returned=share)


def condensed(rng: Random, shape: Shape) -> Task:
    """Draw the condensed nearest neighbour rule, which scikit-learn lacks."""
    cost = shape.rows * (shape.rows + shape.queries) * shape.stored
    call = Call("neighbors.CondensedNearestNeighbor")
    return Task(call, cost, answers.accuracy, has_peer=False, lazy=True)


def linear_discriminant(rng: Random, shape: Shape) -> Task | None:
    """Draw a solver and a shrinkage, and `fit` or `partial_fit`."""
    if shape.sparse:
        return None
    params = sometimes(rng, 0.4, solver=["lsqr", "eigen"])
    if params:
        params |= sometimes(rng, 0.7, shrinkage=["auto", 0.1])
    batches = 0 if params else _draw_batches(rng, shape, 0.2)
    side = shape.features if params or batches else min(shape.rows, shape.features)
    cost = (shape.size / 4 + 2 * side**2 * max(batches, 1)) * side + _linear_cost(shape, 1)
    # The two libraries define the model otherwise if its covariance is singular.
    singular = shape.rows - shape.classes < shape.features and "shrinkage" not in params
    loose = answers.finite_output if singular else answers.accuracy
    return Task(
        Call("discriminant_analysis.LinearDiscriminantAnalysis", params),
        cost,
        answers.probabilities if shape.regular else loose,
        rng.choice(["predict", "predict_proba"] + ["transform"] * (not params)),
        batches=batches,
    )


def quadratic_discriminant(rng: Random, shape: Shape) -> Task | None:
    """Draw a way to regularise the covariances."""
    if shape.sparse:
        return None
    choices = [{"solver": "eigen", "shrinkage": shrinkage} for shrinkage in ("auto", 0.1)]
    if shape.rows > 2 * shape.classes * shape.features:
        choices += [{}, {}, {"reg_param": 0.1}]
    cost = (shape.rows + shape.classes * (shape.queries + 8 * shape.features)) * shape.features**2
    call = Call("discriminant_analysis.QuadraticDiscriminantAnalysis", rng.choice(choices))
    answer = answers.probabilities if shape.regular else answers.accuracy
    return Task(call, cost / 4, answer, rng.choice(["predict", "predict_proba"]))


def kernel_discriminant(rng: Random, shape: Shape) -> Task | None:
    """Draw the kernel discriminant, which scikit-learn lacks."""
    if shape.sparse:
        return None
    params = sometimes(rng, 0.4, kernel=["linear", "poly"])
    cost = shape.rows * (shape.rows + shape.queries) * (shape.stored + shape.classes + shape.rows)
    call = Call("discriminant_analysis.KernelDiscriminantAnalysis", params)
    return Task(call, cost / 8, answers.accuracy, has_peer=False, granted=2**31)


def pca(rng: Random, shape: Shape) -> Task:
    """Draw a number of components, and `fit` or `partial_fit`."""
    side = min(shape.rows, shape.features)
    count = log_uniform(rng, 1, min(200, side - 1))
    batches = 0 if shape.sparse else _draw_batches(rng, shape, 0.15)
    wanted = count if shape.sparse or batches else rng.choice([None, 0.9, count, count])
    if batches:
        wanted = min(count, shape.rows // batches)
    params = {"n_components": wanted} | sometimes(rng, 0.2, whiten=[True])
    cost = shape.size * side / 4 + 3 * side**3
    if batches:
        cost = shape.size * shape.features / 4 + 3 * batches * shape.features**3
    elif wanted == count:
        cost = min(
            cost, (shape.size + 4 * count * (shape.rows + shape.features)) * (count + 20) * 8
        )
    powers = [{"svd_solver": "randomized", "iterated_power": power} for power in (10, 20)]
    return Task(
        Call("decomposition.PCA", params),
        cost + shape.queries * shape.stored * (count if wanted == count else side) / 4,
        objectives.explained_variance,
        "transform",
        peer_call=Call("decomposition.IncrementalPCA", params) if batches else None,
        batches=batches,
        tighter=() if batches else (*powers, {"svd_solver": "arpack"}),
    )


def _linear_cost(shape: Shape, passes: int) -> float:
    outputs = 1 if shape.classes == 2 else shape.classes
    one_pass = shape.size * (1 + outputs / 4) + outputs * (5 * shape.rows + shape.features)
    return passes * one_pass + shape.queries * outputs * (shape.stored / 4 + 10)


def _search_cost(shape: Shape, params: dict[str, Any], queries: int) -> float:
    metric = params.get("metric", "euclidean")
    per_value = 1 / 16 if metric in ("euclidean", "sqeuclidean", "cosine") else 2
    per_value *= 10 if metric == "minkowski" else 1
    return shape.rows * queries * (1 + shape.stored * (1 if shape.sparse else per_value))


def _draw_batches(rng: Random, shape: Shape, share: float) -> int:
    """Draw how many batches `partial_fit` gets, each of more rows than classes, or 0 for `fit`."""
    most = min(100, shape.rows // max(10, 2 * shape.classes))
    return log_uniform(rng, 2, most) if rng.random() < share else 0


def _draw_metric(rng: Random, shape: Shape) -> dict[str, Any]:
    if rng.random() < 0.35:
        return {}
    metric = rng.choice(SPARSE_METRICS if shape.sparse else DENSE_METRICS)
    if metric == "minkowski":
        return {"metric": metric, "p": rng.choice([1.5, 3])}
    if metric == "seuclidean":
        return {"metric": metric, "metric_params": FromData("V", _variances)}
    if metric == "mahalanobis" and shape.features <= 200:
        return {"metric": metric, "metric_params": FromData("VI", _inverse_covariance)}
    for_bits = metric in ("hamming", "jaccard")
    unfit = metric == "mahalanobis" or (for_bits and shape.values != "binary")
    # A constant row has no correlation.
    undefined = metric == "correlation" and shape.values == "binary"
    # scikit-learn's Bray-Curtis distance departs from SciPy's for negative values.
    undefined |= metric == "braycurtis" and shape.values != "counts"
    return {} if unfit or undefined else {"metric": metric}


def _variances(X: Any) -> dict[str, np.ndarray]:
    return {"V": as_float64(X).var(axis=0) + 1e-3}


def _inverse_covariance(X: Any) -> dict[str, np.ndarray]:
    return {"VI": np.linalg.inv(np.cov(as_float64(X).T) + np.diag(_variances(X)["V"]) / 10)}


def _radius(params: dict[str, Any], share: float, X: Any) -> float:
    """Return a quantile of the distances between some rows, moved off any tie."""
    options = {name: params[name] for name in ("metric", "p") if name in params}
    if "metric_params" in params:
        options |= params["metric_params"].compute(X)
    distances = pairwise_distances(as_float64(X)[:200], **options)
    return 1.00123 * np.quantile(distances[np.triu_indices(len(distances), 1)], share) + 1e-3


Draw = Callable[[Random, Shape], Task | None]

#: An estimator with more kinds of setting is listed more than once.
ESTIMATORS: list[Draw] = [
    *(partial(kernel_svm, name) for name in ["SVC"] * 3 + ["SVR", "NuSVC", "NuSVR", "OneClassSVM"]),
    *[logistic] * 4,
    *[linear_svc] * 3,
    *[perceptron, linear_discriminant, pca] * 2,
    *(logistic_cv, linear_svr, quadratic_discriminant, kernel_discriminant, condensed),
    *[partial(nearest_neighbors, "KNeighborsClassifier", "predict")] * 2,
    partial(nearest_neighbors, "KNeighborsRegressor", "predict"),
    partial(nearest_neighbors, "KNeighborsTransformer", "transform"),
    partial(nearest_neighbors, "NearestNeighbors", "kneighbors"),
    partial(nearest_neighbors, "LocalOutlierFactor", "score_samples"),
    partial(radius_neighbors, "RadiusNeighborsClassifier", "predict"),
    partial(radius_neighbors, "RadiusNeighborsRegressor", "predict"),
    partial(radius_neighbors, "RadiusNeighborsTransformer", "transform"),
    partial(radius_neighbors, "NearestNeighbors", "radius_neighbors"),
]
