"""What every classifier with `coef_` and `intercept_` does once it is fitted."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, gen_even_slices

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted
from fastclf._core.float_rows import check_float_rows
from fastclf._linear.scores import linear_scores
from fastclf._linear.softmax import softmax

_SCORES_AT_ONCE, _FEW_CLASSES = 1 << 20, 32


def choose_classes(scores: Array) -> Array:
    """Return the position of the class that each row's decision values favour."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def choose_by_blocks(score: Callable[[Matrix], Array], X: Matrix, coef: Any) -> Array:
    """Choose the classes of checked rows, whose scores could take far more memory than they do."""
    # Each block may pack the coefficients anew, which fewer scores than those would not repay.
    count = -(-X.shape[0] * coef.shape[0] // max(_SCORES_AT_ONCE, coef.size))
    if count == 1 or coef.shape[0] <= _FEW_CLASSES:
        return choose_classes(score(X))
    X, blocks = X.tocsr() if sparse.issparse(X) else X, gen_even_slices(X.shape[0], count)
    return np.concatenate([choose_classes(score(X[block])) for block in blocks])


def probabilities(scores: Array) -> Array:
    """Turn decision values into one probability for each class."""
    if scores.ndim == 1:
        # SciPy's `expit` is this formula, but takes one value at a time.
        against = np.empty((len(scores), 2))
        against[:, 0], against[:, 1] = scores, -scores
        with np.errstate(over="ignore", under="ignore"):
            np.exp(against, out=against)
            against += 1
            return np.reciprocal(against, out=against)
    return softmax(scores)


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that scores each class by a linear function of the features."""

    classes_: Array
    coef_: Any
    intercept_: Array

    def decision_function(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, a positive value favours ``classes_[1]``.
        """
        check_fitted(self, "coef_")
        return self._score_rows(check_float_rows(self, X))

    def _score_rows(self, X: Matrix) -> Array:
        scores = linear_scores(self, X, self.coef_)
        scores += self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest decision value.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_fitted(self, "coef_")
        if type(self).decision_function is LinearClassifier.decision_function:
            chosen = choose_by_blocks(self._score_rows, check_float_rows(self, X), self.coef_)
        else:  # A subclass has its own.
            chosen = choose_classes(self.decision_function(X))
        return self.classes_[chosen]

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR array, which saves memory after an L1 penalty."""
        check_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as a dense array, as `fit` does."""
        check_fitted(self, "coef_")
        self.coef_ = self._parameters()[:-1].T.copy()
        return self

    def _parameters(self) -> Array:
        """Return one column for each decision value: its coefficients, then its intercept."""
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return np.ascontiguousarray(np.vstack([coef.T, self.intercept_]), np.float64)

    def _set_parameters(self, theta: Array) -> None:
        self.coef_, self.intercept_ = theta[:-1].T.copy(), theta[-1].copy()

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
