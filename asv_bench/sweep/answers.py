"""What is read from each side's result, and when fastclf's counts as right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sweep.data import Data, take


@dataclass(frozen=True)
class Values:
    """Numbers that must agree, to a share of the largest of them or of 1."""

    values: np.ndarray
    tolerance: float
    #: Whether the problem has no solution, so that any values will do.
    arbitrary: bool = False

    def fault(self, peer: "Values") -> str | None:
        """Say how these differ from scikit-learn's, if they do."""
        if self.values.shape != peer.values.shape:
            return f"shape {self.values.shape} against {peer.values.shape}"
        known = np.isfinite(peer.values)
        ours, theirs = self.values[known], peer.values[known]
        error = np.abs(ours - theirs).max(initial=0) / np.abs(theirs).max(initial=1)
        return (
            None if error <= self.tolerance or self.arbitrary else f"values differ by {error:.2g}"
        )


@dataclass(frozen=True)
class Score:
    """A held-out score, for models that the data and the parameters do not determine."""

    score: float
    slack: float

    def fault(self, peer: "Score") -> str | None:
        """Say how far this falls short of scikit-learn's, if it does."""
        if self.score >= peer.score - self.slack or np.isnan(peer.score):
            return None
        return f"score {self.score:.3f} against {peer.score:.3f}"


@dataclass(frozen=True)
class Neighbors:
    """Each probe's distances, one past the last neighbour, and the model's output for it."""

    distances: np.ndarray
    output: np.ndarray
    tolerance: float

    def fault(self, peer: "Neighbors") -> str | None:
        """Compare all distances, and the outputs for the probes whose neighbours have no tie."""
        if fault := Values(self.distances, self.tolerance).fault(Values(peer.distances, 0)):
            return f"distances: {fault}"
        margin = self.tolerance * peer.distances.max()
        nearest, last, beyond = peer.distances[:, [0, -2, -1]].T
        clear = (beyond - last > margin) & (nearest > 30 * margin)
        return Values(self.output[clear], 0.02).fault(Values(peer.output[clear], 0))


def accuracy(model: Any, data: Data, slack: float = 0.15) -> Score:
    """Read the held-out accuracy."""
    return Score(np.mean(model.predict(data.probes) == data.probe_y), slack)


def finite_output(model: Any, data: Data) -> Score:
    """Read only whether the output is finite: a kernel that is not definite has many optima."""
    output = getattr(model, "decision_function", model.predict)(take(data.probes, slice(5)))
    return Score(np.isfinite(output).mean(), 0)


def probabilities(model: Any, data: Data) -> Values:
    """Read the probabilities of the classes."""
    return Values(model.predict_proba(data.probes), 0.02)


def decision_values(model: Any, data: Data) -> Values:
    """Read a kernel SVM's decision values, for each pair of classes."""
    probes = take(data.probes, slice(20))
    if not hasattr(model, "classes_"):
        return Values(getattr(model, "decision_function", model.predict)(probes), 0.03)
    model.decision_function_shape = "ovo"
    values = model.decision_function(probes)
    model.decision_function_shape = "ovr"
    if model.class_weight == "balanced":
        # Every row of a pair can then be at its bound, and a range of intercepts is optimal.
        values = values - values.mean(axis=0)
    # NuSVC divides by its margin. Where there is none fastclf warns, and any values are arbitrary.
    marginless = hasattr(model, "nu") and not getattr(model, "converged_", True)
    return Values(values, 0.03, arbitrary=marginless)


def nearest_neighbors(model: Any, data: Data) -> Neighbors:
    """Read the distances to the neighbours, and what the model makes of them."""
    probes = take(data.probes, slice(20))
    distances = model.kneighbors(probes, model.n_neighbors + 1)[0]
    methods = [name for name in ("predict_proba", "predict") if hasattr(model, name)]
    # An outlier factor also depends on the ties among the training rows.
    votes = methods and not hasattr(model, "negative_outlier_factor_")
    output = getattr(model, methods[0])(probes) if votes else distances
    # scikit-learn expands the square, so half of its digits can cancel.
    return Neighbors(distances, output, 3e-3 if _is_float32(probes) else 1e-6)


def outlier_factors(model: Any, data: Data) -> Values:
    """Read the outlier factors of the training rows."""
    return Values(model.negative_outlier_factor_, 0.02)


def neighborhood_sizes(model: Any, data: Data) -> Values:
    """Read how many rows lie within the radius."""
    found = model.radius_neighbors(take(data.probes, slice(20)), return_distance=False)
    # In float32, scikit-learn may put a row on the wrong side of the radius.
    return Values(np.array([100.0 + len(rows) for rows in found]), 0.02 * _is_float32(data.probes))


def _is_float32(X: Any) -> bool:
    return (X if sparse.issparse(X) else np.asarray(X)).dtype == np.float32
