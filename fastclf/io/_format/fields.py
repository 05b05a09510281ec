"""The vocabulary in which a kind of model says what its saved attributes must look like.

A field checks one value from a file, and returns it in the type that the model expects. Sides of
arrays are given by name: the first field to use a name sets its size, and the rest must agree.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf.io._format.container import LONGEST_SIDE, require

Sizes = dict[str, int]
Field = Callable[[Any, Sizes], Any]


@dataclasses.dataclass(frozen=True)
class optional:  # noqa: N801
    """A field for an attribute that a fitted model may lack."""

    field: Field

    def __call__(self, value: Any, sizes: Sizes) -> Any:
        return self.field(value, sizes)


def or_none(field: Field) -> Field:
    """Allow None as well."""
    return lambda value, sizes: None if value is None else field(value, sizes)


def _match(shape: tuple[int, ...], sides: tuple[str | None, ...], sizes: Sizes) -> None:
    require(len(shape) == len(sides), f"has {len(shape)} dimensions, not {len(sides)}")
    for size, side in zip(shape, sides, strict=True):
        if side is not None and sizes.setdefault(side, size) != size:
            raise ValueError(f"has {size} {side}, not {sizes[side]}")


def _array(value: Any, kinds: str, sides: tuple[str | None, ...], sizes: Sizes) -> Array:
    require(
        type(value) is np.ndarray and value.dtype.kind in kinds, "is no array of the right type"
    )
    _match(value.shape, sides, sizes)
    return np.asarray(value)


def floats(*sides: str | None, finite: bool = True, dtype: Any = np.float64) -> Field:
    """Expect an array of floats. A side of None may have any size."""

    def check(value: Any, sizes: Sizes) -> Array:
        with np.errstate(over="ignore"):
            array = _array(value, "iuf", sides, sizes).astype(dtype, copy=False)
        require(not finite or np.isfinite(array).all(), "holds NaN or infinity")
        return array

    return check


def table(rows: str | None, columns: str | None) -> Field:
    """Expect a finite float64 matrix, dense or CSR."""

    def check(value: Any, sizes: Sizes) -> Any:
        if not sparse.issparse(value):
            return floats(rows, columns)(value, sizes)
        _match(value.shape, (rows, columns), sizes)
        value.data = floats(None)(value.data, sizes)
        return value

    return check


def integers(
    *sides: str | None, below: str | None = None, least: int = 0, dtype: Any = np.int64
) -> Field:
    """Expect an integer array, with values from `least` up to the size named `below`."""

    def check(value: Any, sizes: Sizes) -> Array:
        array = _array(value, "iu", sides, sizes)
        most = min(np.iinfo(dtype).max, sizes[below] - 1 if below else math.inf)
        inside = array.size == 0 or least <= int(array.min()) <= int(array.max()) <= most
        require(inside, f"has a value outside {least} to {most}")
        return array.astype(dtype, copy=False)

    return check


def labels(side: str | None = "classes", least: int = 2) -> Field:
    """Expect sorted, distinct class labels."""

    def check(value: Any, sizes: Sizes) -> Array:
        array = _array(value, "biufUO", (side,), sizes)
        require(len(array) >= least, f"has fewer than {least} classes")
        require((array[1:] > array[:-1]).all(), "is not sorted, or names a class twice")
        return array

    return check


def names(side: str) -> Field:
    """Expect strings in an array of objects."""

    def check(value: Any, sizes: Sizes) -> Array:
        array = _array(value, "O", (side,), sizes)
        require(all(type(name) is str for name in array), "holds something other than text")
        return array

    return check


def count(side: str | None = None, least: int = 0, most: int = LONGEST_SIDE) -> Field:
    """Expect an integer, which is the size of `side` if that is given."""

    def check(value: Any, sizes: Sizes) -> int:
        require(type(value) is int and least <= value <= most, f"is not from {least} to {most}")
        _match((value,), (side,), sizes)
        return int(value)

    return check


def number(least: float = -math.inf) -> Field:
    """Expect a finite number."""

    def check(value: Any, _: Sizes) -> float:
        require(type(value) in (int, float) and math.isfinite(value), "is not a finite number")
        require(value >= least, f"is below {least}")
        return float(value)

    return check


def instance(*types: type) -> Field:
    """Expect a value of one of these types."""

    def check(value: Any, _: Sizes) -> Any:
        require(isinstance(value, types), f"is no {' or '.join(t.__name__ for t in types)}")
        return value

    return check


def either(kind: type, field: Field, otherwise: Field) -> Field:
    """Check a value of this type with one field, and any other value with another."""
    return lambda value, sizes: (field if isinstance(value, kind) else otherwise)(value, sizes)


def each(field: Field, side: str | None = None) -> Field:
    """Expect a list, and check every item."""

    def check(value: Any, sizes: Sizes) -> list[Any]:
        require(type(value) is list, "is not a list")
        _match((len(value),), (side,), sizes)
        return [field(item, sizes) for item in value]

    return check


#: What scikit-learn's protocol records about the columns seen in `fit`.
FEATURES: dict[str, Field] = {
    "n_features_in_": count("features", least=1),
    "feature_names_in_": optional(names("features")),
}
