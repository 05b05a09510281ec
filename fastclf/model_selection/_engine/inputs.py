"""The rows, labels and metadata of one cross-validation: all that a worker must be sent."""

import functools
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import check_array, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_weights, encode_labels, normalise
from fastclf._core.columns import all_finite
from fastclf._core.internals.sklearn import safe_indexing
from fastclf._core.plain_inputs import plain_table
from fastclf._core.protocols.splits import CheckedData
from fastclf._core.protocols.trust import has_shortcuts
from fastclf.model_selection._engine.cv_splits import (
    LeavePOutSplits,
    ListedSplits,
    check_count,
    read_splitter,
    stratified_folds,
)


class EncodedLabels(NamedTuple):
    classes: Array
    codes: Array


class Metadata(NamedTuple):
    """The keyword arguments of `fit`, of `split`, and of each scorer by its name."""

    fit: dict[str, Any]
    split: dict[str, Any]
    score: dict[Any, dict[str, Any]]


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def route(
    estimator: Any, cv: Any, scorers: dict[Any, Any], groups: Any, params: Any, fitter: str = "fit"
) -> Metadata:
    """Share out the metadata, by scikit-learn's routing if that is switched on."""
    if not routing_enabled():
        return Metadata(dict(params or {}), {"groups": groups}, {})
    if groups is not None:
        raise ValueError("With metadata routing enabled, pass `groups` inside `params`.")
    if not params:
        return Metadata({}, {}, {})
    router = MetadataRouter(owner="cross-validation")
    consumers = {"estimator": (estimator, fitter), "splitter": (cv, "split")}
    consumers |= {f"scorer_{name}": (scorer, "score") for name, scorer in scorers.items()}
    for name, (consumer, callee) in consumers.items():
        mapping = MethodMapping().add(caller="fit", callee=callee)
        router.add(method_mapping=mapping, **{name: consumer})
    routed = process_routing(router, "fit", **params)
    score = {name: dict(routed[f"scorer_{name}"]["score"]) for name in scorers}
    return Metadata(dict(routed["estimator"][fitter]), dict(routed["splitter"]["split"]), score)


def _length(value: Any) -> int | None:
    """Count the rows of a table or a sequence. Anything else has none."""
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if isinstance(value, str | dict):
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None


def _read_labels(y: Any) -> EncodedLabels | None:
    """Encode one column of class labels. Any other target is for the estimator to judge."""
    if y is None or sparse.issparse(y):
        return None
    # NumPy would turn the list [1, "a"] into text without a word.
    column = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if column.ndim != 1:
        return None
    kinds = set(map(type, column)) if column.dtype == object else set()
    if len({issubclass(kind, str) for kind in kinds}) > 1:
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"y mixes labels of type {names}. Use one type, with none missing.")
    try:
        classes, codes = encode_labels(np.asarray(y))
    except ValueError:
        return None
    return EncodedLabels(classes, frozen(codes, np.intp))


def numeric_table(X: Any) -> Matrix | None:
    """Return the rows as shortcuts take them, or None if they are not all finite numbers."""
    if (plain := plain_table(X, accept_sparse=False)) is not None:
        return rows if all_finite(rows := frozen(plain.values)) else None
    try:
        return normalise(check_array(X, accept_sparse="csr", dtype=np.float64, order="C"))
    except (ValueError, TypeError):
        return None


def take_rows(table: Any, rows: Array) -> Any:
    return table[rows] if type(table) is np.ndarray else safe_indexing(table, rows)


def epsilon_of(X: Any) -> float:
    """Return the epsilon of the type in which scikit-learn's scalers would work on these rows."""
    kinds = (
        set(X.dtypes)
        if hasattr(X, "columns") and hasattr(X, "dtypes")
        else {getattr(X, "dtype", None)}
    )
    return float(
        np.finfo(
            np.float32 if all(kind == np.dtype("float32") for kind in kinds) else np.float64
        ).eps
    )


def _read_values(y: Any, n_rows: int) -> Array | None:
    """Check one column of numbers, or none. Any other target is for the estimator to judge."""
    if y is None:
        return frozen(np.zeros(n_rows))
    try:
        values = check_array(y, ensure_2d=False, dtype=np.float64)
    except (ValueError, TypeError):
        return None
    return frozen(values) if values.ndim == 1 else None


class ValidationInputs:
    """What is validated on."""

    def __init__(self, estimator: Any, X: Any, y: Any, metadata: Metadata) -> None:
        n_rows = _length(X)
        if not n_rows:
            raise ValueError("X has no rows.")
        for name, column in {"y": y, "groups": metadata.split.get("groups")}.items():
            if column is not None and (length := _length(column)) != n_rows:
                raise ValueError(
                    f"X and {name} have inconsistent numbers of samples: {n_rows} and {length}."
                )
        self.X, self.y = indexable(X, y)
        self.n_rows, self.metadata = n_rows, metadata
        self.classifies, self.tags = is_classifier(estimator), get_tags(estimator)
        self.labels = _read_labels(self.y) if self.classifies else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}

    def with_metadata(self, metadata: Metadata) -> "ValidationInputs":
        other = ValidationInputs.__new__(ValidationInputs)
        vars(other).update(vars(self), metadata=metadata)
        return other

    def with_targets(self, rows: Array) -> "ValidationInputs":
        """Return a copy that has the targets of these rows."""
        other = self.with_metadata(self.metadata)
        other.labels = self.labels and EncodedLabels(self.classes, self.labels.codes[rows])
        (other.y,) = self.targets(rows) or (None,)
        return other

    def subset(self, rows: Array, target_rows: Array) -> "ValidationInputs":
        """Return as much of some rows as a splitter needs."""
        other = self.with_targets(target_rows)
        other.metadata = Metadata({}, self.restrict(self.metadata.split, rows), {})
        other.X, other.n_rows = self.rows(rows), len(rows)
        vars(other).pop("table", None)
        return other

    @property
    def _stratifies(self) -> bool:
        """Whether scikit-learn takes the targets for classes too: as objects, only text will do."""
        classes = self.classes
        return bool(self.labels) and (classes.dtype != object or isinstance(classes[0], str))

    def splitter(self, cv: Any) -> Any:
        """Return a splitter, or else an iterable of splits, which is not read."""
        if self._stratifies and (cv is None or isinstance(cv, numbers.Integral)):
            return StratifiedKFold(5 if cv is None else cv)
        if cv is None or isinstance(cv, numbers.Integral | str) or not isinstance(cv, Iterable):
            return check_cv(cv, self.y, classifier=self.classifies)
        return cv

    def read(self, cv: Any, max_splits: int) -> ListedSplits | LeavePOutSplits:
        """Read the splits that `cv` makes of these rows."""
        cv, params = self.splitter(cv), self.metadata.split
        plain = type(cv) is StratifiedKFold and all(value is None for value in params.values())
        folds = None
        if self.labels and self._stratifies and plain and cv.n_splits <= max_splits:
            folds = stratified_folds(cv, self.labels.codes)
        return folds or read_splitter(cv, self.X, self.y, self.n_rows, params, max_splits)

    def read_all(self, cv: Any, max_splits: int) -> ListedSplits | LeavePOutSplits:
        """Read splits that will all be visited, and so must not be too many."""
        check_count(cv_splits := self.read(cv, max_splits), max_splits)
        return cv_splits

    @property
    def classes(self) -> Array:
        return self.labels.classes if self.labels else np.empty(0)

    @property
    def epsilon(self) -> float:
        return epsilon_of(self.X)

    def reads_outputs_of(self, estimator: Any) -> bool:
        """Say whether a model's outputs have a known form: a classifier's, or a shortcut's."""
        if self.classifies:
            return self.labels is not None
        return has_shortcuts(estimator)

    def checked(self, step: Any, with_rows: bool = True) -> CheckedData | None:
        """Return what a last step's shortcut works on, or None if only `fit` can judge it."""
        if self.classifies:
            targets = self.labels.codes if self.labels and len(self.classes) > 1 else None
        elif get_tags(step.estimator).target_tags.required:
            targets = None if self.y is None else _read_values(self.y, self.n_rows)
        else:
            targets = _read_values(None, self.n_rows)
        params, X = step.own(self.metadata.fit), self.table if with_rows else None
        if targets is None or (with_rows and X is None):
            return None
        if not params:
            return CheckedData(X, self.classes, targets, None)
        if set(params) != {"sample_weight"} or not has_fit_parameter(
            step.estimator, "sample_weight"
        ):
            return None
        try:
            weights = check_weights(params["sample_weight"], self.n_rows)
        except (ValueError, TypeError):
            return None
        return CheckedData(X, self.classes, targets, weights)

    @property
    def n_columns(self) -> int:
        return 0 if self.table is None else int(self.table.shape[1])

    @functools.cached_property
    def table(self) -> Matrix | None:
        return numeric_table(self.X)

    @property
    def n_cells(self) -> int:
        """The size of X, as a guide to the cost of a fit."""
        if sparse.issparse(self.X):
            return int(self.X.nnz)
        return int(np.prod(getattr(self.X, "shape", (self.n_rows, 100))))

    def rows(self, rows: Array, columns: Array | None = None) -> Any:
        """Return rows of X. A kernel or distance matrix keeps only the training `columns`."""
        if columns is None:
            return take_rows(self.X, rows)
        if getattr(self.X, "shape", None) != (self.n_rows, self.n_rows):
            raise ValueError("A precomputed kernel or distance matrix must be a square array.")
        return (self.X if sparse.issparse(self.X) else np.asarray(self.X))[np.ix_(rows, columns)]

    def targets(self, rows: Array) -> tuple[Any, ...]:
        """Return the argument that follows X, if there is one."""
        return () if self.y is None else (take_rows(self.y, rows),)

    def restrict(self, params: dict[str, Any], rows: Array) -> dict[str, Any]:
        """Cut the arguments that have one entry for each row down to these rows."""
        return {
            name: take_rows(indexable(value)[0], rows) if _length(value) == self.n_rows else value
            for name, value in params.items()
        }
