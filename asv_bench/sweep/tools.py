"""Draw the tools that take an estimator, and the metrics, for a shape of data."""

from dataclasses import replace
from functools import partial
from random import Random
from typing import Any, NamedTuple

import numpy as np

from sweep import answers
from sweep.data import Data, Shape
from sweep.draws import Call, sometimes
from sweep.estimators import Draw
from sweep.task import Task

#: The operations that a fit costs however small it is.
OVERHEAD = 2e6


class Member(NamedTuple):
    """An estimator inside a tool, with a parameter to tune and the cost of a fit."""

    call: Call
    parameter: str
    values: list[Any]
    cost: float
    granted: int = 0


def validation(rng: Random, shape: Shape) -> Task:
    """Draw a function that validates an estimator, and its splits."""
    member = _draw_member(rng, shape)
    cv, fits = _draw_splits(rng, shape)
    name, params, repeats = rng.choice(
        [("cross_val_score", {}, 1)] * 3
        + [
            ("learning_curve", {"train_sizes": [0.6, 0.8, 1.0]}, 3),
            ("validation_curve", {"param_name": member.parameter, "param_range": member.values}, 3),
            ("permutation_test_score", {"n_permutations": 10}, 11),
        ]
    )
    return Task(
        Call(f"model_selection.{name}", params | {"cv": cv}, (member.call,)),
        member.cost * fits * repeats,
        partial(_test_scores, name, shape),
        method=None,
        granted=member.granted,
        arguments=lambda data: (data.X, data.y),
    )


def search(rng: Random, shape: Shape) -> Task:
    """Draw a search over one parameter."""
    member = _draw_member(rng, shape)
    cv, fits = _draw_splits(rng, shape)
    params = {"cv": cv}
    if fits < shape.rows:
        params |= sometimes(rng, 0.4, scoring=["f1_macro", "balanced_accuracy"])
    call = Call(
        "model_selection.GridSearchCV", params, (member.call, {member.parameter: member.values})
    )
    answer = partial(_test_scores, "GridSearchCV", shape)
    return Task(call, 3 * fits * member.cost, answer, method=None, granted=member.granted)


def calibration(rng: Random, shape: Shape) -> Task:
    """Draw a way to calibrate an estimator."""
    member = _draw_member(rng, shape)
    params = sometimes(rng, 0.5, method=["isotonic", "temperature"], ensemble=[False])
    call = Call("calibration.CalibratedClassifierCV", params, (member.call,))
    cost = 6 * member.cost + 100 * shape.classes * (shape.rows + shape.queries)
    return Task(call, cost, answers.accuracy, "predict_proba", granted=member.granted, lazy=True)


def threshold(rng: Random, shape: Shape) -> Task | None:
    """Draw an estimator whose threshold is tuned."""
    if shape.classes > 2:
        return None
    member = _draw_member(rng, shape)
    call = Call("model_selection.TunedThresholdClassifierCV", {}, (member.call,))
    answer = partial(answers.accuracy, slack=0.3)
    return Task(call, 6 * member.cost, answer, granted=member.granted, lazy=True)


def bagging(rng: Random, shape: Shape) -> Task:
    """Draw a bag of one of the estimators."""
    member = _draw_member(rng, shape, scaled=False)
    params = sometimes(rng, 0.3, n_estimators=[30], max_samples=[0.5], max_features=[0.5])
    call = Call("ensemble.BaggingClassifier", params | {"random_state": 0}, (member.call,))
    cost = params.get("n_estimators", 10) * member.cost
    return Task(call, cost, answers.accuracy, granted=member.granted, lazy=True)


def metric(rng: Random, shape: Shape) -> Task:
    """Draw a metric of labels or of scores."""
    shape_free = ["accuracy_score", "balanced_accuracy_score", "confusion_matrix", "f1_score"]
    name = rng.choice([*shape_free, "roc_auc_score", "roc_auc_score", "average_precision_score"])
    params: dict[str, Any] = {"average": "macro"} if name == "f1_score" else {}
    if name == "roc_auc_score" and shape.classes > 2:
        params["multi_class"] = rng.choice(["ovr", "ovo"])
    if name == "average_precision_score" and shape.classes == 2 and shape.text_labels:
        params["pos_label"] = "class 1"
    return Task(
        Call(f"metrics.{name}", params),
        shape.size + 200 * shape.rows * shape.classes,
        lambda result, _: answers.Values(np.atleast_1d(result), 1e-9),
        method=None,
        arguments=_guessed_labels if name in shape_free else _guessed_scores,
    )


def _draw_member(rng: Random, shape: Shape, scaled: bool = True) -> Member:
    n, d, k = shape.rows, shape.features, shape.classes
    pairs = n * (n + shape.queries) * (shape.stored / 8 + 4)
    linear = 60 * (shape.size * (1 + k / 4) + k * (5 * n + d))
    members = [
        Member(Call("svm.SVC"), "C", [0.1, 1, 10], pairs + 5000 * k**2, 200 * 2**20),
        Member(Call("neighbors.KNeighborsClassifier"), "n_neighbors", [1, 5, 15], pairs / 4),
        Member(Call("linear_model.LogisticRegression"), "C", [0.1, 1, 10], linear),
        Member(Call("svm.LinearSVC"), "C", [0.01, 0.1, 1], 2 * linear),
    ]
    if not shape.sparse:
        call = Call("discriminant_analysis.LinearDiscriminantAnalysis")
        members += [Member(call, "tol", [1e-5, 1e-4, 1e-3], shape.size * (min(n, d) + k))]
    member = rng.choice(members)
    member = member._replace(cost=member.cost + OVERHEAD)
    if not scaled or (shape.values != "unscaled" and rng.random() < 0.6):
        return member
    scaler = Call(f"preprocessing.{'MaxAbsScaler' if shape.sparse else 'StandardScaler'}")
    return member._replace(
        call=Call("pipeline.make_pipeline", args=(scaler, member.call)),
        parameter=f"{member.call.name.lower()}__{member.parameter}",
    )


def _draw_splits(rng: Random, shape: Shape) -> tuple[Any, int]:
    """Return a `cv`, and how many fits on all the rows it is worth."""
    shuffled = Call("model_selection.ShuffleSplit", {"n_splits": 20, "random_state": 0})
    small = {"train_size": 200, "test_size": 200}
    repeated = {"n_repeats": 3, "random_state": 0}
    choices = [(5, 5), (5, 5), (3, 3), (shuffled, 20)]
    choices += [(Call("model_selection.RepeatedStratifiedKFold", repeated), 15)]
    choices += [(Call("model_selection.LeaveOneOut"), shape.rows)] * (shape.rows <= 500)
    choices += [(replace(shuffled, params=shuffled.params | small), 1)] * (shape.rows > 1000)
    return rng.choice(choices)


def _test_scores(name: str, shape: Shape, result: Any, _: Data) -> answers.Values | answers.Score:
    """Read the mean held-out scores: all must agree where the data determine the models."""
    if name == "GridSearchCV":
        scores = result.cv_results_["mean_test_score"]
    elif name == "permutation_test_score":
        scores = np.array([result[0]])
    else:
        scores = np.atleast_2d(result if name == "cross_val_score" else result[-1]).mean(axis=1)
    if shape.regular and shape.rows > 20 * shape.classes:
        return answers.Values(scores, 0.02 + 5 / shape.rows)
    return answers.Score(scores.mean(), 0.15)


def _guessed_labels(data: Data) -> tuple[np.ndarray, np.ndarray]:
    return data.y, np.where(np.arange(len(data.y)) % 3, data.y, np.roll(data.y, 1))


def _guessed_scores(data: Data) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = np.unique(data.y, return_inverse=True)
    scores = np.random.default_rng(0).random((len(codes), len(classes)))
    scores[np.arange(len(codes)), codes] += 0.3
    scores /= scores.sum(axis=1, keepdims=True)
    return data.y, scores[:, 1].copy() if len(classes) == 2 else scores


TOOLS: list[Draw] = [validation, validation, search, calibration, threshold, bagging, metric]
