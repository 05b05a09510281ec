"""The objectives of the linear models and of PCA, computed in NumPy from the fitted attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.utils.class_weight import compute_sample_weight

from sweep.data import Data, as_float64

#: Two fits are equally good if their objectives are this close.
EQUAL = 1e-4
#: A fit is wrong if its objective is this far above the other's.
WRONG = 2e-3


@dataclass(frozen=True)
class Objective:
    """The value that a fit minimises."""

    value: float
    #: What LIBLINEAR adds to it, as it penalises the intercept.
    intercept_penalty: float = 0.0
    #: A difference that is too small to count, for where the minimum is 0.
    negligible: float = 0.0

    def fault(self, peer: "Objective") -> str | None:
        """Say how far this is above scikit-learn's, if it is."""
        if self.value <= peer.value + WRONG * abs(peer.value) + self.negligible:
            return None
        return f"objective {self.value:.6g} against {peer.value:.6g}"

    def reached_by(self, peer: "Objective") -> bool:
        """Return whether scikit-learn's fit is as good as this one, by its own objective."""
        ours, theirs = self.value + self.intercept_penalty, peer.value + peer.intercept_penalty
        return theirs <= ours + EQUAL * abs(ours) + self.negligible


def logistic(model: Any, data: Data, C: float, l1_ratio: float, liblinear: bool) -> Objective:
    """Return the penalised log loss."""
    scores, codes = _scores(model, data), np.searchsorted(model.classes_, data.y)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(codes)), codes]
    loss = compute_sample_weight(model.class_weight, data.y) @ losses
    return Objective(
        loss + _penalty(model.coef_, l1_ratio) / C,
        liblinear * _penalty(model.intercept_, l1_ratio) / C,
        # With no penalty, separated classes have no minimum, and either may stop anywhere near 0.
        negligible=max(1e-6 * len(codes), 0.01 * np.isinf(C)),
    )


def linear_svc(model: Any, data: Data) -> Objective:
    """Return the penalised hinge loss, summed over the classes."""
    scores = _scores(model, data)
    signs = np.where(data.y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
    return _linear_svm(model, 1 - signs * scores, float(model.penalty == "l1"))


def linear_svr(model: Any, data: Data) -> Objective:
    """Return the penalised errors past epsilon."""
    return _linear_svm(model, np.abs(data.y - _scores(model, data).ravel()) - model.epsilon, 0.0)


def explained_variance(model: Any, data: Data) -> Objective:
    """Return minus the variance along the components. Of many, the first 50 stand for all."""
    basis = np.linalg.qr(model.components_[:50].T.astype(float))[0]
    return Objective(-(as_float64(data.X) @ basis).var(axis=0).sum())


def _linear_svm(model: Any, shortfalls: np.ndarray, l1_ratio: float) -> Objective:
    loss = np.sum(np.maximum(shortfalls, 0) ** (2 if model.loss.startswith("squared") else 1))
    return Objective(
        loss + _penalty(model.coef_, l1_ratio) / model.C,
        _penalty(model.intercept_, l1_ratio) / model.C,
        negligible=1e-6 * shortfalls.size,
    )


def _scores(model: Any, data: Data) -> np.ndarray:
    return as_float64(data.X) @ np.atleast_2d(model.coef_).T.astype(float) + model.intercept_


def _penalty(weights: Any, l1_ratio: float) -> float:
    weights = np.asarray(weights, dtype=float)
    return l1_ratio * np.abs(weights).sum() + (1 - l1_ratio) / 2 * np.square(weights).sum()
