"""Input checks. Compiled code has no bounds checks, so all that reaches it passes here first."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import all_finite
from fastclf._core.csr_check import is_canonical
from fastclf._core.plain_inputs import PlainTable, plain_column, plain_table

_MAX_SPARSE_FEATURES = 2**31 - 1


def _float_type(X: Any, keep_float32: bool) -> type:
    dense = keep_float32 and type(X) is np.ndarray
    return np.float32 if dense and X.dtype == np.float32 else np.float64


def normalise(X: Matrix, keep_float32: bool = False) -> Matrix:
    """Return a read-only C-ordered array, or a valid CSR matrix with sorted, distinct indices."""
    if not sparse.issparse(X):
        return frozen(X, _float_type(X, keep_float32))
    if X.shape[1] > _MAX_SPARSE_FEATURES:
        raise ValueError(f"X has {X.shape[1]} features; the limit is {_MAX_SPARSE_FEATURES}.")
    data = X.data.astype(np.float64, copy=False)
    if is_canonical(X):
        X = copy.copy(X)
        X.data, X.has_canonical_format = data, True
        return X
    X = type(X)((data, X.indices, X.indptr), shape=X.shape)  # The checks below write to it.
    X.check_format(full_check=True)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _accept(estimator: Any, table: PlainTable, reset: bool, keep_float32: bool) -> Matrix | None:
    """Return the normalised rows, or None if they are not finite or have other features."""
    if not (reset or table.matches(estimator)):
        return None
    is_sparse = sparse.issparse(table.values)
    X = normalise(table.values.tocsr() if is_sparse else table.values, keep_float32)
    if not all_finite(frozen(X.data[None]) if is_sparse else X):
        return None
    if reset:
        table.record(estimator)
    return X


def _formats(X: Any, csr: bool, keep_float32: bool) -> dict[str, Any]:
    """Return the options under which scikit-learn converts rows as compiled code needs them."""
    dtype = [np.float64, np.float32] if keep_float32 and not sparse.issparse(X) else np.float64
    return {"accept_sparse": "csr" if csr else False, "dtype": dtype, "order": "C"}


def check_training(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    csr: bool = True,
    reset: bool = True,
    keep_float32: bool = False,
    **options: Any,
) -> tuple[Matrix, Array]:
    """Check the rows and targets given to `fit`, and record the features on the estimator.

    The rows become float64, unless they are dense float32 and `keep_float32` is set.
    """
    table, column = plain_table(X, csr), plain_column(y, not options.get("y_numeric"))
    if table and column is not None and table.values.shape[0] == len(column):
        rows = _accept(estimator, table, reset, keep_float32)
        if rows is not None:
            return rows, column
    X, y = validate_data(estimator, X, y, reset=reset, **_formats(X, csr, keep_float32), **options)
    return normalise(X, keep_float32), y


def check_fitted(estimator: Any, attribute: str) -> None:
    """Refuse an estimator that lacks an attribute which only a successful `fit` sets."""
    if attribute not in vars(estimator):
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} is not fitted yet. Call 'fit' before using it.")


def check_rows(
    estimator: Any, X: Any, *, csr: bool = True, reset: bool = False, keep_float32: bool = False
) -> Matrix:
    """Check rows that come without targets, against the features seen in `fit` unless `reset`."""
    table = plain_table(X, csr)
    if table and (rows := _accept(estimator, table, reset, keep_float32)) is not None:
        return rows
    X = validate_data(estimator, X, reset=reset, **_formats(X, csr, keep_float32))
    return normalise(X, keep_float32)


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return one finite, non-negative weight for each row, not all of them zero."""
    if sample_weight is None:
        return frozen(np.ones(n_rows))
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if weights[row := weights.argmin()] < 0:
        raise ValueError(f"sample_weight is negative at row {row}: {weights[row]}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return frozen(weights)


def _encode_by_counting(y: Array, name: str) -> tuple[Array, Array] | None:
    """Encode whole numbers without sorting, if there are two or their range is narrow."""
    low, high = y.min(), y.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ValueError(f"{name} contains NaN or infinity, which are not labels.")
    if low != int(low) or high != int(high) or max(-int(low), int(high)) >= 2**53:
        return None
    if low < high and ((is_high := y == high) | (y == low)).all():
        return np.array([low, high]), is_high.view(np.uint8)
    if int(high) - int(low) > len(y) + 1024:  # The table of counts would dwarf the labels.
        return None
    offsets = y.astype(np.intp)
    if y.dtype.kind == "f" and (offsets != y).any():
        return None
    offsets -= int(low)
    seen = np.bincount(offsets) > 0
    return (np.flatnonzero(seen) + int(low)).astype(y.dtype), (np.cumsum(seen) - 1)[offsets]


def _encode_by_hashing(y: Array) -> tuple[Array, Array] | None:
    """Encode Python strings. Sorting them would compare each many times."""
    items = y.tolist()
    if not all(issubclass(kind, str) for kind in set(map(type, items))):
        return None
    places = {label: place for place, label in enumerate(sorted(set(items)))}
    codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
    return np.array(list(places), object), codes


def encode_labels(y: Array, name: str = "y", *, narrow: bool = False) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them.

    The positions are `intp`, as compiled code expects. With `narrow`, they may be single bytes.
    """
    if y.dtype.kind in "iubf" and y.size and (found := _encode_by_counting(y, name)):
        return found[0], found[1] if narrow else found[1].astype(np.intp, copy=False)
    if y.dtype.kind == "O" and (found := _encode_by_hashing(y)):
        return found
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in y}))
        raise ValueError(
            f"Unknown label type: {name} mixes {kinds}. Use labels of one type."
        ) from None
    if y.dtype.kind not in "iubUS":
        check_classification_targets(np.repeat(classes, 2))
    return classes, codes


class Labels(NamedTuple):
    """The classes that have weight, and what each row counts for."""

    classes: Array
    codes: Array  #: Each row's position in `classes`. It means nothing where the weight is 0.
    class_weights: Array
    weights: Array  #: The row's own weight times the weight of its class.


def _class_weights(class_weight: Any, classes: Array, mass: Array) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        share = mass.sum() / np.count_nonzero(mass)
        return np.divide(share, mass, out=np.zeros(len(mass)), where=mass > 0)
    labels = classes.tolist()
    unnamed = [label for label in labels if label not in class_weight]
    if unnamed and (unknown := [key for key in class_weight if key not in labels]):
        raise ValueError(
            f"class_weight names {unknown}, which y lacks. The classes, {unnamed}, are not in "
            "class_weight."
        )
    weights = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}.")
    return weights


def weigh_labels(y: Array, weights: Array, class_weight: Any = None) -> Labels:
    """Encode the labels and apply class weights. A class with no weight is absent."""
    classes, codes = encode_labels(y)
    mass = np.bincount(codes, weights, len(classes))
    factors = _class_weights(class_weight, classes, mass)
    present = mass * factors > 0
    if (count := np.count_nonzero(present)) < 2:
        cause = "y has 1 class" if len(classes) == 1 else f"only {count} class has positive weight"
        raise ValueError(f"A classifier needs more than one class, but {cause}.")
    if class_weight is not None:
        weights = frozen(weights * factors[codes])
    if not present.all():
        codes = np.maximum(np.cumsum(present) - 1, 0)[codes]
    return Labels(classes[present], codes, factors[present], weights)
