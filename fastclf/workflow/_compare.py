"""Cross-validate every model on the same folds, and rank them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from fastclf.model_selection import StratifiedKFold, cross_validate
from fastclf.svm import SVC

N_FOLDS = 5


class Score(NamedTuple):
    """A model's mean accuracy, its standard deviation over the folds, and the time of one fold."""

    name: str
    accuracy: float
    spread: float
    seconds: float


def rank_models(X: Any, y: np.ndarray) -> list[Score]:
    """Score each model, most accurate first."""
    if (largest := np.unique(y, return_counts=True)[1].max()) < N_FOLDS:
        raise ValueError(
            f"too few rows for {N_FOLDS}-fold cross-validation: the largest class has {largest}."
        )
    folds = list(StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y))
    # Centring would make a sparse matrix dense.
    scaler = MaxAbsScaler() if sparse.issparse(X) else StandardScaler()
    models = {
        "svm-rbf": make_pipeline(scaler, SVC()),
        "svm-linear": make_pipeline(scaler, SVC(kernel="linear")),
        "majority": DummyClassifier(),
    }
    scores = [_score(name, model, X, y, folds) for name, model in models.items()]
    return sorted(scores, key=lambda score: -score.accuracy)


def _score(name: str, model: Any, X: Any, y: np.ndarray, folds: list) -> Score:
    result = cross_validate(model, X, y, cv=folds, error_score="raise")
    # The median leaves out the fold that paid for compiling.
    seconds = np.median(result["fit_time"] + result["score_time"])
    return Score(name, result["test_score"].mean(), result["test_score"].std(), float(seconds))
