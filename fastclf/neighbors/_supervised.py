"""How the classifiers and the regressors keep their targets."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, column_or_1d

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_training, encode_labels
from fastclf._core.fitted_state import derived
from fastclf._core.internals.sklearn import StrOptions
from fastclf.neighbors._base import NeighborsBase, can_add_rows

#: What the parameter `weights` may be.
WEIGHTS = [StrOptions({"uniform", "distance"}), callable, None]


def _encode_outputs(y: Array) -> tuple[list[Array], Array]:
    if y.ndim == 2 and y.shape[1] == 1:
        y = column_or_1d(y, warn=True)
    classes, codes = zip(*map(encode_labels, y.reshape(len(y), -1).T), strict=True)
    return list(classes), np.array(codes)


def _unite(*label_sets: Array) -> Array:
    """Return the sorted classes of several sets of labels."""
    kinds = {labels.dtype.kind for labels in label_sets}
    if kinds & set("US") and kinds & set("iubf"):
        raise ValueError("The labels mix text and numbers. Use labels of one type in every call.")
    return encode_labels(np.concatenate(label_sets))[0]


def _declared_classes(classes: Any, found: list[Array]) -> list[Array]:
    """Check the argument `classes` against the labels of each output."""
    declared = [np.ravel(own) for own in (classes if found[1:] else [classes])]
    if len(declared) != len(found):
        raise ValueError(f"classes has {len(declared)} lists, but y has {len(found)} outputs.")
    united = [*map(_unite, declared, found)]
    for given, own in zip(declared, united, strict=True):
        if len(missing := np.setdiff1d(own, given)):
            raise ValueError(f"y has the labels {missing.tolist()}, which are not in classes.")
    return united


def _recoded(codes: Array, classes: list[Array], united: list[Array]) -> Array:
    """Turn positions among each output's classes into positions among more classes."""
    if [*map(len, classes)] == [*map(len, united)]:
        return codes
    outputs = zip(codes, classes, united, strict=True)
    return np.array([more.searchsorted(own)[old] for old, own, more in outputs])


def _as_floats(y: Array) -> Array:
    options = {"order": "C", "copy": True, "ensure_2d": False, "input_name": "y"}
    return np.asarray(check_array(y, dtype=np.float64, **options))


def _refuse_other_outputs(count: int, before: int) -> None:
    if count != before:
        raise ValueError(f"y has {count} outputs, but the model was fitted on {before}.")


class _Supervised(NeighborsBase):
    def _check_training(self, X: Any, y: Any, reset: bool = True) -> tuple[Matrix, Array]:
        X, y = check_training(self, X, y, reset=reset, keep_float32=True, multi_output=True)
        return X, y.toarray() if sparse.issparse(y) else y

    @derived
    def _buffers(self) -> list[Array]:
        return []

    def _appended(self, targets: Array, more: Array) -> Array:
        """Append to the targets, in a buffer that grows by half, so that they are seldom copied."""
        n, stop, buffers = len(targets), len(targets) + len(more), self._buffers
        if not (buffers and targets.base is buffers[0] and stop <= len(buffers[0])):
            buffers[:] = [np.empty_like(targets, shape=(stop + n // 2, *targets.shape[1:]))]
            buffers[0][:n] = targets
        buffers[0][n:stop] = more
        return buffers[0][:stop]


class NeighborsClassifier(ClassifierMixin, _Supervised):
    """Keeps each row's class in each output, as its position among the sorted classes."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows and their labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their square matrix of distances if the metric is "precomputed".
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._start_fit()
        X, y = self._check_training(X, y)
        self._keep_labels(*_encode_outputs(y))
        self._store(X)
        return self

    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add training rows, at a cost that follows their number.

        Parameters
        ----------
        X, y
            As for `fit`. The rows are copied, and numbered on from `n_samples_fit_`.
        classes : array-like of shape (n_classes,), default=None
            Labels that are to have a column in `predict_proba` even before any row has them; a
            list of such arrays if y has several columns. Any call may bring new classes.

        Returns
        -------
        self : object
            The estimator, which answers as if `fit` had seen all the rows so far.
        """
        first = self._start_partial_fit()
        X, y = self._check_training(X, y, reset=first)
        found, codes = _encode_outputs(y)
        united = found if classes is None else _declared_classes(classes, found)
        if first:
            self._keep_labels(united, _recoded(codes, found, united))
            self._add_rows(X)
            return self
        _refuse_other_outputs(len(found), len(self._codes))
        united = [*map(_unite, self._classes_by_output, united)]
        earlier = _recoded(self._codes, self._classes_by_output, united)
        codes = self._appended(earlier.T, _recoded(codes, found, united).T).T
        self._add_rows(X)
        self._keep_labels(united, codes)
        return self

    def _keep_labels(self, classes: list[Array], codes: Array) -> None:
        self.outputs_2d_ = len(classes) > 1
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]
        self._codes = codes

    @property
    def _classes_by_output(self) -> list[Array]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _join_outputs(self, results: list[Array], with_shares: bool) -> Any:
        if not isinstance(self.classes_, list):
            return results[0]
        return results if with_shares else np.column_stack(results)


class NeighborsRegressor(MultiOutputMixin, RegressorMixin, _Supervised):
    """Keeps each row's targets in float64."""

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows and their targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their square matrix of distances if the metric is "precomputed".
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._start_fit()
        X, y = self._check_training(X, y)
        self._y = _as_floats(y)
        self._store(X)
        return self

    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add training rows, at a cost that follows their number.

        Parameters
        ----------
        X, y
            As for `fit`. The rows are copied, and numbered on from `n_samples_fit_`.

        Returns
        -------
        self : object
            The estimator, which answers as if `fit` had seen all the rows so far.
        """
        first = self._start_partial_fit()
        X, y = self._check_training(X, y, reset=first)
        targets = _as_floats(y)
        if not first:
            _refuse_other_outputs(targets[0].size, self._y[0].size)
            targets = self._appended(self._y, targets.reshape(-1, *self._y.shape[1:]))
        self._add_rows(X)
        self._y = targets
        return self
