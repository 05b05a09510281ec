"""Copies a whole model, with the other library's classes wherever they occur in it."""

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastclf._interop import names
from fastclf._interop.counterparts import table
from fastclf._interop.pair import Pair

_LIBRARIES = ("sklearn", "fastclf")


def _library(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _holds_models(value: Any) -> bool:
    """Say whether to look inside an object: an estimator, or a helper such as a scorer."""
    known = isinstance(value, BaseEstimator) or _library(type(value)) in _LIBRARIES
    return (known or hasattr(type(value), "fit")) and hasattr(value, "__dict__")


class _Copier:
    """A deep copy that first offers each object to `swap`. What cannot hold a model is shared."""

    def __init__(self, swap: Callable[[Any], Any]) -> None:
        self._swap = swap
        self._done: dict[int, tuple[Any, Any]] = {}  # It keeps each source alive, and so its id.

    def __call__(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.generic):
            return value
        if id(value) not in self._done:
            self._done[id(value)] = value, self._copy(value)
        return self._done[id(value)][1]

    def _copy(self, source: Any) -> Any:
        value = self._swap(source)
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            return self._array(value)
        if isinstance(value, dict):
            result = copy.copy(value)
            result.update({key: self(item) for key, item in value.items()})
            return result
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self, value))
        if isinstance(value, functools.partial):
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, types.MethodType):
            owner = self(value.__self__)
            return value if owner is value.__self__ else getattr(owner, value.__name__)
        return self._object(source, value) if _holds_models(value) else value

    def _array(self, array: Any) -> Any:
        result = array.copy(order="K") if isinstance(array, np.ndarray) else array.copy()
        if array.dtype == object:
            items = np.asarray(result)  # Of a masked array too.
            for place in np.ndindex(items.shape):
                items[place] = self(items[place])
        return result

    def _object(self, source: Any, value: Any) -> Any:
        plain = _library(type(value)) in _LIBRARIES and isinstance(value, BaseEstimator)
        result = object.__new__(type(value)) if plain else copy.copy(value)
        self._done[id(source)] = source, result  # Its attributes may refer back to it.
        vars(result).update({name: self(item) for name, item in vars(value).items()})
        return result


def _subject(value: Any) -> Any:
    return value if isinstance(value, type | types.FunctionType) else type(value)


def _unpatched(value: Any) -> Any:
    """Replace what stands in for scikit-learn's under the patch by the real thing."""
    subject = _subject(value)
    if subject is value or (original := names.original(subject)) is subject:
        return names.original(value) if subject is value else value
    model = object.__new__(original)
    model.__setstate__(value.__getstate__())
    return model


def _to_sklearn(value: Any) -> Any:
    subject = _subject(value := _unpatched(value))
    lineage = getattr(subject, "__mro__", [subject])
    if hasattr(subject, "_replaced") or "fastclf" not in map(_library, lineage):
        return value
    package, name = subject.__module__.removeprefix("fastclf."), subject.__name__
    public = _library(subject) == "fastclf" and "." not in package
    if not (public and (original := names.theirs(package, name))):
        raise ValueError(f"{subject.__module__}.{name} has no counterpart in scikit-learn.")
    if subject is value:
        return original
    try:
        if name not in table(package):
            raise ValueError("fastclf cannot convert it")
        return Pair.of(package, name, original).to_theirs(value)
    except ValueError as error:
        raise ValueError(
            f"scikit-learn has no counterpart of this {name}: {_clause(error)}"
        ) from None


def _clause(error: Exception) -> str:
    return f"{str(error).rstrip('.')}."


def with_sklearn_models(model: Any) -> Any:
    """Copy a model, with scikit-learn's classes and functions in place of ours."""
    return _Copier(_to_sklearn)(model)


def _pair_of(model: Any) -> Pair | None:
    """Find the pair of which a model is scikit-learn's side. A subclass may do anything."""
    cls = names.original(type(model))
    if not isinstance(model, BaseEstimator) or _library(cls) != "sklearn":
        return None
    package, name = cls.__module__.split(".")[1], cls.__name__
    known = table(package).get(name) and name in names.own_names(package)
    return Pair.of(package, name, cls) if known else None


def _to_ours(model: Any) -> Any:
    """Convert one model if we have its class, sharing its arrays; or else return it as it is."""
    if (pair := _pair_of(model)) is None:
        return model
    try:
        return pair.to_ours(model)
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else _clause(error)
        raise ValueError(f"fastclf has no counterpart of this {pair.name}: {cause}") from None


def behind_patch(model: Any) -> Any:
    """Return our model for one that was made under the patch, and any other as it is."""
    return _to_ours(model) if "_replaced" in vars(type(model)) else model


def with_our_models(model: Any) -> Any:
    """Copy a model, with our estimators in place of scikit-learn's."""
    found = []

    def swap(value: Any) -> Any:
        value = _to_ours(value)
        found.append(isinstance(value, BaseEstimator) and _library(type(value)) == "fastclf")
        return value

    result = _Copier(swap)(model)
    if not any(found):
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        raise ValueError(f"{type(last).__name__} has no counterpart in fastclf.")
    return result
