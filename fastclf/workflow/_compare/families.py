"""The families of models that the commands know, with their grids and their limits."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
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
from fastclf.workflow._compare.grids import Axis, Grid

BASELINE = "majority"
# The kernel discriminant's exact fit is cubic in the rows. With landmarks, it is linear.
MOST_EXACT_ROWS, LANDMARKS = 2000, 500
# A scatter matrix is quadratic in the columns, and so many cells take 400 MB.
_MOST_DENSE_COLUMNS, _MOST_DENSE_CELLS = 1000, 50_000_000
#: Multiples of the power of two nearest to 1 / the rows' total variance.
_GAMMA = Axis((0.25, 1.0), (1 / 16, 1 / 64), (4.0, 16.0, 64.0))


def _unit_of_gamma(X: Any) -> float:
    variance = (mean_variance_axis(X, 0)[1] if sparse.issparse(X) else X.var(axis=0)).sum()
    return float(2.0 ** -round(np.log2(variance or 1.0)))


@dataclasses.dataclass(frozen=True)
class ModelFamily:
    """A kind of classifier. Its grid has the smoothest model first, which wins a tie."""

    name: str
    estimator: type[BaseEstimator]
    grid: Grid
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: From this many rows on, it is tuned on a sample, which grows slowly with the table. The
    #: kernel methods have lower limits, since their time grows faster than the rows.
    tuning_rows: int = 10_000
    fitting_rows: float = np.inf
    needs_dense: bool = False

    @functools.cached_property
    def _parameters(self) -> frozenset[str]:
        return frozenset(inspect.signature(self.estimator).parameters)

    def has(self, parameter: str) -> bool:
        """Say whether the estimator takes this parameter."""
        return parameter in self._parameters

    def takes_whole(self, parameter: str, value: Any) -> bool:
        """Say whether a value is one for this parameter, and not a list of them to try."""
        if not isinstance(value, list | tuple | range | np.ndarray):
            return True
        try:
            check_parameters(self.estimator(**{parameter: value}))
        except ValueError:
            return False
        return all(np.ndim(item) == 0 for item in value)

    def tuning_limit(self, n_rows: int) -> int:
        """Return the most rows to tune on."""
        return int(np.clip(n_rows // 6, self.tuning_rows, 4 * self.tuning_rows))


FAMILIES = {
    family.name: family
    for family in (
        ModelFamily(
            "knn", KNeighborsClassifier, {"n_neighbors": Axis((63, 31, 15, 9, 5, 3, 1), (127,))}
        ),
        ModelFamily("perceptron", Perceptron, {"average": Axis((True, False))}),
        ModelFamily(
            "logistic",
            LogisticRegression,
            {"C": Axis((0.01, 0.1, 1.0, 10.0), (1e-3, 1e-4), (100.0, 1e3, 1e4))},
        ),
        ModelFamily(
            "linear-svm", LinearSVC, {"C": Axis((0.01, 0.1, 1.0), (1e-3, 1e-4), (10.0, 100.0))}
        ),
        ModelFamily(
            "lda",
            LinearDiscriminantAnalysis,
            {"shrinkage": Axis((0.5, 0.1, 0.01, 0.0), (0.9, 0.99))},
            {"solver": "eigen"},
            needs_dense=True,
        ),
        ModelFamily(
            "qda",
            QuadraticDiscriminantAnalysis,
            {"reg_param": Axis((0.5, 0.1, 0.01, 0.001), (0.9, 0.99))},
            needs_dense=True,
        ),
        ModelFamily(
            "kda",
            KernelDiscriminantAnalysis,
            {"gamma": _GAMMA, "ridge": Axis((1.0, 0.1), (10.0, 100.0), (0.01, 0.001))},
            tuning_rows=2000,
        ),
        ModelFamily(
            "svm",
            SVC,
            {"C": Axis((1.0, 10.0, 100.0), (0.1, 0.01), (1000.0,)), "gamma": _GAMMA},
            tuning_rows=5000,
            fitting_rows=50_000,
        ),
        ModelFamily(BASELINE, DummyClassifier, {}),
    )
}


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """A family, under the user's choices."""

    family: ModelFamily
    balanced: bool
    seed: int
    fixed: dict[str, Any] = dataclasses.field(default_factory=dict)
    lists: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  #: Of values to try.

    @property
    def name(self) -> str:
        """The family's name."""
        return self.family.name

    def set(self, parameter: str, value: Any) -> None:
        """Fix a parameter, or give it a list of values to try."""
        self.fixed.pop(parameter, None)
        self.lists.pop(parameter, None)
        if self.family.takes_whole(parameter, value):
            self.fixed[parameter] = value
        elif values := value.tolist() if isinstance(value, np.ndarray) else list(value):
            self.lists[parameter] = values
        else:
            raise ValueError(f"the list of values for {quote(parameter)} is empty.")

    def with_fixed(self, params: dict[str, Any]) -> "ModelSpec":
        """Return a copy in which these parameters override all others."""
        return dataclasses.replace(self, fixed=self.fixed | params)

    @property
    def axes(self) -> Grid:
        """What is tuned, before it is suited to the rows."""
        unused = {"gamma"} if self.fixed.get("kernel") == "linear" else set()
        unused |= {"C"} if "alpha" in self.fixed | self.lists else set()  # It is C's inverse.
        own = {k: v for k, v in self.family.grid.items() if k not in {*self.fixed, *unused}}
        return own | {name: Axis(values) for name, values in self.lists.items()}

    def grid(self, X: Any, n_train: int) -> Grid:
        """Return the values to try on these rows, of which a split trains on so many."""
        grid, built_in = self.axes, self.axes.keys() - self.lists.keys()
        if "gamma" in built_in:
            unit = _unit_of_gamma(X)
            grid["gamma"] = grid["gamma"].mapped(lambda factors: [f * unit for f in factors])
        if "n_neighbors" in built_in:
            most, counts = max(1, n_train // 2), grid["n_neighbors"]
            grid["n_neighbors"] = counts.mapped(lambda ks: [k for k in ks if k <= most])
        return grid

    def check_size(self, X: Any) -> None:
        """Refuse sparse rows that the family would have to expand, if they are too many."""
        large = X.shape[1] > _MOST_DENSE_COLUMNS or X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS
        if self.family.needs_dense and sparse.issparse(X) and large:
            raise ValueError("it needs dense rows, and these are too many or too wide to expand")

    def rows_for(self, X: Any) -> Any:
        """Return the matrix in a form that the family takes."""
        return X.toarray() if self.family.needs_dense and sparse.issparse(X) else X

    def uses_landmarks(self, n_rows: int) -> bool:
        """Say whether so many rows call for the Nystroem approximation."""
        free = self.family.has("n_landmarks") and "n_landmarks" not in self.fixed | self.lists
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
    specs = [ModelSpec(_family(name), balanced, seed) for name in dict.fromkeys(names)]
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
            spec.set(parameter, value)
    for spec in specs:
        for tried in [{}, *({name: v} for name, values in spec.lists.items() for v in values)]:
            check_parameters(spec.family.estimator(**spec.fixed, **tried))
    return specs
