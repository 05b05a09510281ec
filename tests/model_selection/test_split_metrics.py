"""Scoring many splits at once gives the values and the warnings of scikit-learn's scorers."""

import functools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, make_scorer

import fastclf.metrics
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._scoring.scores import Scores

LABELS = [[0, 1, 2, 3], [-1, 1, 5, 6], [1, 2, 3, 4], ["a", "b", "c", "d"]]
PROBABILITIES = {"response_method": "predict_proba"}
NAMED = [
    *(None, "accuracy", "balanced_accuracy", "matthews_corrcoef", "precision", "recall", "f1"),
    *("jaccard", "jaccard_micro", "f1_micro", "f1_macro", "precision_weighted", "recall_macro"),
    *("roc_auc", "roc_auc_ovr", "roc_auc_ovr_weighted", "roc_auc_ovo", "roc_auc_ovo_weighted"),
    *("average_precision", "neg_log_loss", "neg_brier_score"),
]
#: Scorers, given the classes.
MADE = {
    "f2": lambda c: make_scorer(metrics.fbeta_score, beta=2, pos_label=c[0]),
    "adjusted": lambda c: make_scorer(metrics.balanced_accuracy_score, adjusted=True),
    "lenient": lambda c: make_scorer(metrics.precision_score, average="macro", zero_division=1),
    "our f1": lambda c: make_scorer(fastclf.metrics.f1_score, pos_label=c[1]),
    "our auc": lambda c: make_scorer(fastclf.metrics.roc_auc_score, **PROBABILITIES),
    "loss": lambda c: make_scorer(metrics.log_loss, labels=c, **PROBABILITIES),
    "brier": lambda c: make_scorer(metrics.brier_score_loss, pos_label=c[0], **PROBABILITIES),
    "precision of the first": lambda c: make_scorer(
        metrics.average_precision_score, pos_label=c[0], response_method="decision_function"
    ),
}
REGRESSION = [
    None,
    "r2",
    *(f"neg_{e}_error" for e in ("mean_squared", "root_mean_squared", "mean_absolute")),
]


class Lookup(BaseEstimator):
    """Looks its outputs up by row number."""

    def __init__(self, outputs=None, classes=None):
        self.outputs, self.classes, self.classes_ = outputs, classes, classes

    def fit(self, X, y):
        return self

    def predict(self, rows):
        predicted = self.outputs["predict"][rows]
        return predicted if self.classes is None else self.classes[predicted]


class Regressor(RegressorMixin, Lookup):
    pass


class Classifier(ClassifierMixin, Lookup):
    def predict_proba(self, rows):
        return self.outputs["predict_proba"][rows]

    def decision_function(self, rows):
        return self.outputs["decision_function"][rows]


def classifier(rng, classes, n):
    """Draw labels, and outputs with many ties and some certainties."""
    k = len(classes)
    counts = rng.integers(0, 4, (n, k)) + np.eye(k)[rng.integers(k, size=n)]
    outputs = {
        "predict": rng.integers(k, size=n),
        "predict_proba": counts / counts.sum(axis=1, keepdims=True),
        "decision_function": rng.normal(size=(n, k) if k > 2 else n).round(1),
    }
    return Classifier(outputs, classes), classes[rng.permutation(np.arange(n) % k)]


def observed(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        values = call()
    return values, {(w.category, str(w.message)[:14]) for w in caught}


def at_once(model, y, scoring, starts, weights):
    rows, params = np.arange(len(y)), {} if weights is None else {"sample_weight": weights}
    inputs = ValidationInputs(model, rows, y, Metadata({}, {}, {None: params}))
    held_out = SplitOutputs(rows, rows, starts, inputs.classes, model.outputs)
    scores = Scores(model, scoring, -9.0, False).of_outputs(inputs, held_out).scores
    return scores.get(None, np.full(len(starts) - 1, -9.0))


def one_by_one(model, y, scoring, starts, weights):
    for rows in map(np.arange, starts, starts[1:]):
        params = {} if weights is None else {"sample_weight": weights[rows]}
        try:
            yield check_scoring(model, scoring)(model, rows, y[rows], **params)
        except ValueError:
            warnings.warn("Scoring failed", stacklevel=1)
            yield -9.0


def check(*arguments):
    found, said = observed(lambda: at_once(*arguments))
    expected, told = observed(lambda: list(one_by_one(*arguments)))
    assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
    assert said == told


def segments(rng, weighted):
    starts = np.append(0, rng.permutation([1, 1, 2, 2, 3, 6, 17, 18]).cumsum())
    return starts, rng.integers(0, 4, starts[-1]) / 4 if weighted else None


@pytest.mark.parametrize("name", [*NAMED, *MADE])
@settings(max_examples=6)
@given(st.integers(0, 2**16), st.sampled_from(LABELS), st.sampled_from([2, 2, 3]), st.booleans())
def test_a_classifiers_metric(name, seed, labels, n_classes, weighted):
    rng, classes = np.random.default_rng(seed), np.array(labels[:n_classes])
    starts, weights = segments(rng, weighted)
    scoring = MADE[name](classes.tolist()) if name in MADE else name
    check(*classifier(rng, classes, starts[-1]), scoring, starts, weights)


@pytest.mark.parametrize("name", REGRESSION)
@settings(max_examples=6)
@given(st.integers(0, 2**16), st.booleans())
def test_a_regressors_metric(name, seed, weighted):
    rng = np.random.default_rng(seed)
    starts, weights = segments(rng, weighted)
    y, predicted = rng.integers(3, size=(2, starts[-1])) / 10
    check(Regressor({"predict": predicted}), y, name, starts, weights)


@pytest.fixture
def calls(monkeypatch):
    """Record each call of a scorer itself."""
    made, score = [], Scores._score
    monkeypatch.setattr(Scores, "_score", lambda *args: made.append(args) or score(*args))
    return made


@pytest.mark.parametrize("name", [*NAMED, *MADE])
def test_ordinary_splits_never_call_the_scorer(name, calls, rng):
    multiclass = "_ov" in str(name)
    model, y = classifier(rng, np.arange(2 + multiclass), 200)
    scoring = MADE[name]([0, 1]) if name in MADE else name
    check(
        model, y, scoring, np.array([0, 90, 200]), None if "ovo" in str(name) else rng.random(200)
    )
    assert not calls


@pytest.mark.parametrize("name", ["f1", "roc_auc", "neg_log_loss"])
def test_one_degenerate_split_speaks_for_all_of_its_kind(name, calls, rng):
    check(*classifier(rng, np.arange(2), 40), name, np.arange(41), None)
    assert len(calls) == 1


def test_what_is_not_recognised_is_left_to_the_scorer(calls, rng):
    halved = functools.wraps(metrics.f1_score)(lambda *labels: metrics.f1_score(*labels) / 2)
    model, y = classifier(rng, np.arange(2), 40)
    others = [
        (make_scorer(halved), None),
        (make_scorer(metrics.accuracy_score, normalize=False), None),
        (make_scorer(metrics.roc_auc_score, max_fpr=0.5, **PROBABILITIES), None),
        (make_scorer(metrics.roc_auc_score), None),
        ("r2", None),
        ("accuracy", rng.normal(size=40)),
    ]
    for scoring, weights in others:
        check(model, y, scoring, np.array([0, 20, 40]), weights)
    assert len(calls) == 2 * len(others)
