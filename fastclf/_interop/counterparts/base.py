"""What a counterpart has to say, with the defaults for a class or function that is just alike."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

State = dict[str, Any]
_FEATURES = ("n_features_in_", "feature_names_in_")
_FEW_ITERATIONS = 20
MAX_SEED = np.iinfo(np.int32).max


class UnsupportedError(ValueError):
    """A setting or an input for which only one of the two libraries gives the expected result."""


def refuse(condition: Any, reason: str) -> None:
    if condition:
        raise UnsupportedError(reason)


def check_iterations(theirs: Any) -> None:
    """Refuse a fit that is cut so short that its result is the solver's, and not the problem's."""
    refuse(0 <= theirs.max_iter < _FEW_ITERATIONS, f"max_iter is under {_FEW_ITERATIONS}")


def _defaults(cls: Any) -> State:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


#: Returns the parameters of an estimator's class, with their defaults.
defaults: Callable[[Any], State] = functools.cache(_defaults)


def is_float32(X: Any) -> bool:
    """Say whether scikit-learn's input checks would leave these rows in float32."""
    if hasattr(X, "dtype"):
        return bool(X.dtype == np.float32)
    if not (hasattr(X, "dtypes") and np.asarray(X[:1]).dtype == np.float32):
        return False
    # It reads the types of only some libraries' frames, and widens the others.
    row = check_array(X[:1], True, dtype=[np.float64, np.float32], ensure_all_finite=False)
    return bool(row.dtype == np.float32)


def narrow_indices(matrix: Any) -> Any:
    """Give a CSR matrix the 32-bit indices that scikit-learn's compiled code reads, if they fit."""
    if not sparse.issparse(matrix) or matrix.nnz > np.iinfo(np.int32).max:
        return matrix
    indices, pointers = (
        part.astype(np.int32, copy=False) for part in (matrix.indices, matrix.indptr)
    )
    return type(matrix)((matrix.data, indices, pointers), shape=matrix.shape)


def as_float32(value: Any) -> Any:
    """Round the float64 numbers in an array, or in a collection of arrays."""
    if isinstance(value, list | tuple):
        return type(value)(map(as_float32, value))
    if isinstance(value, dict):
        return {key: as_float32(item) for key, item in value.items()}
    if isinstance(value, float):
        return np.float32(value)
    if not (isinstance(value, np.ndarray) or sparse.issparse(value)):
        return value
    if value.dtype == object:
        return np.fromiter(map(as_float32, value), object, len(value))
    return value.astype(np.float32) if value.dtype == np.float64 else value


class Counterpart:
    """One of our estimators, `ours`, and scikit-learn's of the same name, `theirs`."""

    #: The fitted attributes that mean the same in both. None stands for all of them.
    shared: tuple[str, ...] | None = None
    #: Attributes of scikit-learn's that are costly, and that the patch makes only on demand.
    deferred: tuple[str, ...] = ()
    #: The methods, besides `fit`, that the patch runs on ours. The others are scikit-learn's code
    #: on the converted state, which is best where that code is one product of matrices.
    methods: tuple[str, ...] = (
        *("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples"),
        *("transform", "fit_transform", "kneighbors", "radius_neighbors"),
    )

    def _shared_state(self, source: Any) -> State:
        state = vars(source)
        if self.shared is None:
            return {name: state[name] for name in state if name not in defaults(type(source))}
        return {name: state[name] for name in (*_FEATURES, *self.shared) if name in state}

    # From ours to theirs.

    def parameters(self, ours: Any, theirs: Any) -> State:
        """Return those of scikit-learn's parameters that are not just ours, or refuse."""
        return {}

    def state(self, ours: Any) -> State:
        """Return scikit-learn's fitted attributes, but for the deferred ones."""
        return self._shared_state(ours)

    def deferred_state(self, ours: Any, theirs: Any, float32: bool) -> State:
        """Return the deferred attributes, for a model that has the others."""
        return {}

    # From theirs to ours.

    def own_parameters(self, theirs: Any) -> State:
        """Return those of our parameters that are not just scikit-learn's."""
        return {}

    def restore(self, theirs: Any, ours: Any) -> None:
        """Give an unfitted model of ours the state of a fitted one of scikit-learn's, or refuse."""
        vars(ours).update(self._shared_state(theirs))

    # Under the patch.

    def prepare(self, theirs: Any, ours: Any) -> None:
        """Give an unfitted model scikit-learn's conventions, or refuse its parameters."""

    def check_rows(self, theirs: Any, X: Any) -> None:
        """Refuse values, in a fit or in a query, on which the two models differ."""

    def check_data(self, theirs: Any, X: Any, y: Any) -> None:
        """Refuse a training set whose shape or targets would make the two models differ."""

    def check_shortcut(self, theirs: Any, data: Any, scaled: bool) -> None:
        """Refuse a shortcut that would differ. `scaled` is whether each split rescales the rows."""

    def fit(self, ours: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call `fit` or `fit_transform`."""
        return getattr(ours, method)(*args, **kwargs)

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        """Name the attributes that scikit-learn's fit to these rows would keep in float32."""
        return ()

    def float32_output(self, theirs: Any, method: str, X: Any, trained: bool) -> bool:
        """Say whether a method gives float32. `trained` is whether the training rows were."""
        return trained and method != "predict" and bool(self.float32_state(theirs, X, None))

    def draws_seed(self, theirs: Any) -> bool:
        """Say whether scikit-learn's `fit` draws one seed from `random_state`, and no more."""
        return False


class FunctionCounterpart:
    """One of our functions, and scikit-learn's of the same name."""

    def call(self, load: Any, arguments: State) -> Any:
        """Call ours, which `load` imports, with the arguments by name; or refuse."""
        return load()(**arguments)
