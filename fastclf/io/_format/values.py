"""Turns models and their values into a tree of JSON values, and back.

What JSON cannot say for itself becomes an object with a single key, which names its type.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._interop.convert import behind_patch
from fastclf.io._format.container import LONGEST_SIDE, MOST_SIDES, FileContents, can_store, require
from fastclf.io._format.kind import unknown_to_this_release
from fastclf.io._format.kinds import KINDS

_DEEPEST = 24  # scikit-learn's time to inspect nested pipelines is exponential in their depth.
_SCALARS = (type(None), bool, int, float, str)
_SPARSE = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


def chosen_model(model: Any) -> Any:
    """Return the model that a fitted search chose, or else the model itself, as one of ours."""
    state = getattr(model, "__dict__", ())  # A frozen search has none of its attributes itself.
    if "cv_results_" not in state or "best_threshold_" in state:
        return behind_patch(model)
    name = type(model).__name__
    require(hasattr(model, "best_estimator_"), f"{name} has no model, because refit=False")
    return chosen_model(model.best_estimator_)


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def value(self, value: Any, where: str) -> Any:
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if type(value) in _SCALARS:
            return value
        if isinstance(value, np.random.RandomState):  # Its state has moved on since the fit.
            return None
        if isinstance(value, list | tuple):
            items = [self.value(item, where) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            return {"dict": self.value([list(pair) for pair in value.items()], where)}
        if sparse.issparse(value):
            return self._sparse(value, where)
        if hasattr(value, "__array__") and not isinstance(value, np.generic):
            return self._array(np.asarray(value), where)
        if hasattr(type(value), "_run_search") and not hasattr(value, "cv_results_"):
            return self.value(value.estimator, where)  # It is the template of a meta-estimator.
        return {"model": self._model(chosen_model(value), where)}

    def _array(self, array: Array, where: str) -> Any:
        if array.dtype.kind == "O" and array.ndim == 1:
            return {"objects": self.value(array.tolist(), where)}
        storable = can_store(array.dtype) and array.ndim <= MOST_SIDES
        require(storable, f"{where} is an array of {array.dtype} in {array.ndim} dimensions")
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def _sparse(self, matrix: Any, where: str) -> Any:
        name = "csr_array" if isinstance(matrix, sparse.sparray) else "csr_matrix"
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        return {
            name: self.value([*matrix.shape, matrix.data, matrix.indices, matrix.indptr], where)
        }

    def _model(self, model: Any, where: str) -> Any:
        cls = type(model)
        kind = KINDS.get(cls.__name__)
        if kind is None or kind.cls is not cls:
            if callable(model):
                name = getattr(model, "__qualname__", cls.__name__)
                raise ValueError(f"{where} is the callable {name}, and a file holds no code")
            raise ValueError(f"{where} is a {cls.__module__}.{cls.__name__}, which has no format")
        parameters, state = (
            part and {key: self.value(value, f"{kind.name}.{key}") for key, value in part.items()}
            for part in kind.take_apart(model)
        )
        return {"kind": kind.name, "parameters": parameters, "state": state}


def encode(model: Any) -> FileContents:
    """Take a model apart."""
    encoder = _Encoder()
    return FileContents(encoder.value(model, "the model"), encoder.arrays)


def _csr(name: str, n_rows: int, n_columns: int, data: Array, indices: Array, indptr: Array) -> Any:
    """Build a CSR matrix. SciPy's own loops trust its indices, so they are checked first."""
    for array, kinds in ((data, "iuf"), (indices, "i"), (indptr, "i")):
        usable = type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in kinds
        require(usable, "a sparse matrix has a part of the wrong type")
    sides = all(type(side) is int and 0 <= side <= LONGEST_SIDE for side in (n_rows, n_columns))
    require(sides and len(indptr) == n_rows + 1, "a sparse matrix has an impossible shape")
    spans = indptr[0] == 0 and indptr[-1] == len(data) == len(indices)
    require(spans and (indptr[1:] >= indptr[:-1]).all(), "a sparse matrix's rows are malformed")
    inside = len(indices) == 0 or 0 <= int(indices.min()) <= int(indices.max()) < n_columns
    require(inside, "a sparse matrix has an entry outside its columns")
    matrix = _SPARSE[name]((data.astype(np.float64), indices, indptr), shape=(n_rows, n_columns))
    require(matrix.has_canonical_format, "a sparse matrix's entries are out of order")
    return matrix


class _Decoder:
    def __init__(self, arrays: list[Array]) -> None:
        self._unused = dict(enumerate(arrays))

    def value(self, node: Any, depth: int) -> Any:
        require(depth < _DEEPEST, "its values are nested too deeply")
        if type(node) is list:
            return [self.value(item, depth + 1) for item in node]
        if type(node) is not dict:
            require(type(node) is not int or abs(node) < 2**63, "an integer is too large")
            return node
        require(len(node) == 1, "a value has no single type")
        ((tag, content),) = node.items()
        if tag == "model":
            return self._model(content, depth + 1)
        if tag == "array":  # Used twice, an array could be copied any number of times.
            require(type(content) is int and content in self._unused, "an array is missing")
            return self._unused.pop(content)
        if tag == "float":
            require(content in ("inf", "-inf", "nan"), "a number is malformed")
            return float(content)
        require(type(content) is list, "a collection is malformed")
        return self._collection(tag, self.value(content, depth))

    def _collection(self, tag: str, items: list[Any]) -> Any:
        if tag == "tuple":
            return tuple(items)
        if tag == "dict":
            require(all(type(pair) is list for pair in items), "a dict is malformed")
            return dict(items)
        if tag == "objects":
            require(all(type(item) in _SCALARS for item in items), "an array holds no plain values")
            return np.array(items, object)
        if tag not in _SPARSE:
            raise unknown_to_this_release(f"the type {tag!r:.60}")
        return _csr(tag, *items)

    def _model(self, node: dict[str, Any], depth: int) -> Any:
        if node["kind"] not in KINDS:
            raise unknown_to_this_release(f"the kind of model {node['kind']!r:.60}")

        def values(part: dict[str, Any]) -> dict[str, Any]:
            return {key: self.value(value, depth) for key, value in part.items()}

        state = None if node["state"] is None else values(node["state"])
        return KINDS[node["kind"]].build(values(node["parameters"]), state)


def decode(contents: FileContents) -> Any:
    """Put a model together from contents that cannot be trusted."""
    return _Decoder(contents.arrays).value(contents.tree, 0)
