"""The families of models that the commands know, with their grids and their limits."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import check_parameters
from fastclf._tables.messages import quote
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, LinearSVC

Grid = dict[str, list[Any]]
BASELINE = "majority"
# The kernel discriminant's exact fit is cubic in the rows. With landmarks, it is linear.
MOST_EXACT_ROWS, LANDMARKS = 2000, 500


def _gammas(X: Any, factors: Sequence[float]) -> list[float]:
    """Spread values of gamma about the power of two nearest to 1 / the rows' total variance."""
    variance = (mean_variance_axis(X, 0)[1] if sparse.issparse(X) else X.var(axis=0)).sum()
    return [factor * 2.0 ** -round(np.log2(variance or 1.0)) for factor in factors]


def _neighbour_grid(X: Any) -> Grid:
    return {"n_neighbors": [k for k in (31, 15, 9, 5, 3, 1) if k == 1 or 3 * k <= X.shape[0]]}


@dataclasses.dataclass(frozen=True)
class ModelFamily:
    """A kind of classifier. Each grid lists its smoothest model first, which wins a tie."""

    name: str
    estimator: type[BaseEstimator]
    grid: Callable[[Any], Grid]
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: From this many rows on, it is tuned on a sample, which grows slowly with the table. The
    #: kernel methods have lower limits, since their time grows faster than the rows.
    tuning_rows: int = 10_000
    fitting_rows: float = np.inf
    needs_dense: bool = False

    def has(self, parameter: str) -> bool:
        """Say whether the estimator takes this parameter."""
        return parameter in inspect.signature(self.estimator).parameters

    def tuning_limit(self, n_rows: int) -> int:
        """Return the most rows to tune on."""
        return int(np.clip(n_rows // 6, self.tuning_rows, 4 * self.tuning_rows))


FAMILIES = {
    family.name: family
    for family in (
        ModelFamily("knn", KNeighborsClassifier, _neighbour_grid),
        ModelFamily("perceptron", Perceptron, lambda _: {"average": [True, False]}),
        ModelFamily("logistic", LogisticRegression, lambda _: {"C": [0.01, 0.1, 1.0, 10.0]}),
        ModelFamily("linear-svm", LinearSVC, lambda _: {"C": [0.01, 0.1, 1.0]}),
        ModelFamily(
            "lda",
            LinearDiscriminantAnalysis,
            lambda _: {"shrinkage": [0.5, 0.1, 0.01, 0.0]},
            {"solver": "eigen"},
            needs_dense=True,
        ),
        ModelFamily(
            "qda",
            QuadraticDiscriminantAnalysis,
            lambda _: {"reg_param": [0.5, 0.1, 0.01, 0.001]},
            needs_dense=True,
        ),
        ModelFamily(
            "kda",
            KernelDiscriminantAnalysis,
            lambda X: {"gamma": _gammas(X, [0.25, 1]), "ridge": [1.0, 0.1]},
            tuning_rows=1000,
        ),
        ModelFamily(
            "svm",
            SVC,
            lambda X: {"C": [1.0, 10.0, 100.0], "gamma": _gammas(X, [0.25, 1])},
            tuning_rows=1500,
            fitting_rows=50_000,
        ),
        ModelFamily(BASELINE, DummyClassifier, lambda _: {}),
    )
}


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """A family, under the user's choices."""

    family: ModelFamily
    fixed: dict[str, Any]
    balanced: bool
    seed: int

    @property
    def name(self) -> str:
        """The family's name."""
        return self.family.name

    def grid(self, X: Any) -> Grid:
        """Return the values to try on these rows."""
        unused = {"gamma"} if self.fixed.get("kernel") == "linear" else set()
        unused |= {"C"} if "alpha" in self.fixed else set()  # One is the other's inverse.
        return {k: v for k, v in self.family.grid(X).items() if k not in {*self.fixed, *unused}}

    def uses_landmarks(self, n_rows: int) -> bool:
        """Say whether so many rows call for the Nystroem approximation."""
        free = self.family.has("n_landmarks") and "n_landmarks" not in self.fixed
        return free and n_rows > MOST_EXACT_ROWS

    def build(self, y: Array, tuned: Mapping[str, Any]) -> BaseEstimator:
        """Return an unfitted estimator for rows with these labels."""
        settings = dict(self.family.defaults)
        if self.family.has("random_state"):
            settings["random_state"] = self.seed
        if self.uses_landmarks(len(y)):
            settings["n_landmarks"] = LANDMARKS
        if self.balanced and self.family.has("class_weight"):
            settings["class_weight"] = "balanced"
        elif self.balanced and self.family.has("priors"):
            settings["priors"] = [1 / (n_classes := len(np.unique(y)))] * n_classes
        return self.family.estimator(**settings | dict(tuned) | self.fixed)


def _family(name: str) -> ModelFamily:
    if name not in FAMILIES:
        raise ValueError(f"there is no model {quote(name)}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name]


def make_specs(
    names: Sequence[str], params: Mapping[str, Any] | None, balanced: bool, seed: int
) -> list[ModelSpec]:
    """Give each parameter to the family named before its dot, or else to all that take it."""
    if not 0 <= seed < 2**32:
        raise ValueError(f"the seed must be from 0 to {2**32 - 1}, but is {seed}.")
    specs = [ModelSpec(_family(name), {}, balanced, seed) for name in dict.fromkeys(names)]
    for key, value in sorted((params or {}).items(), key=lambda item: "." in item[0]):
        owner, _, parameter = key.rpartition(".")
        if isinstance(value, Mapping):  # Its keys would be labels, and the models see codes.
            raise ValueError(f"{quote(key)} cannot be a mapping. To weigh classes, use --balanced.")
        takers = [r for r in specs if owner in ("", r.name) and r.family.has(parameter)]
        if not (takers := [spec for spec in takers if spec.name != BASELINE]):
            raise ValueError(f"none of the chosen models has the parameter {quote(key)}.")
        if parameter == "alpha":  # The perceptron's is on another scale than the logistic one.
            takers = [spec for spec in takers if spec.name == "perceptron"] or takers
        for spec in takers:
            spec.fixed[parameter] = value
    for spec in specs:
        check_parameters(spec.family.estimator(**spec.fixed))
    return specs
