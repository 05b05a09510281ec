"""How the classifiers and the regressors keep their targets."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import check_training, encode_labels
from fastclf._core.internals.sklearn import StrOptions
from fastclf.neighbors._base import NeighborsBase

#: What the parameter `weights` may be.
WEIGHTS = [StrOptions({"uniform", "distance"}), callable, None]


class NeighborsClassifier(ClassifierMixin, NeighborsBase):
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
        X, y = check_training(self, X, y, multi_output=True)
        self._keep_targets(y.toarray() if sparse.issparse(y) else y)
        self._store(X)
        return self

    def _keep_targets(self, y: Array) -> None:
        self.outputs_2d_ = y.ndim == 2 and y.shape[1] > 1
        if y.ndim == 2 and not self.outputs_2d_:
            y = column_or_1d(y, warn=True)
        classes, codes = zip(*map(encode_labels, y.reshape(len(y), -1).T), strict=True)
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        self._codes = np.array(codes)

    @property
    def _classes_by_output(self) -> list[Array]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _join_outputs(self, results: list[Array], with_shares: bool) -> Any:
        if not isinstance(self.classes_, list):
            return results[0]
        return results if with_shares else np.column_stack(results)


class NeighborsRegressor(MultiOutputMixin, RegressorMixin, NeighborsBase):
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
        X, y = check_training(self, X, y, multi_output=True)
        y = y.toarray() if sparse.issparse(y) else y
        self._y = check_array(
            y, dtype=np.float64, order="C", copy=True, ensure_2d=False, input_name="y"
        )
        self._store(X)
        return self
