"""The pipeline that the commands train and save: from a table's rows to labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import cross_val_predict

_FOLDS = 3


def _columns(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _calibrate(classifier: Any, X: Any, y: Array) -> LogisticRegression:
    """Fit a logistic regression to decision values from held-out rows (Platt's method)."""
    codes = np.unique(y, return_inverse=True)[1]
    fold = np.argsort(np.argsort(codes, kind="stable")) % _FOLDS
    alone = np.bincount(codes)[codes] == 1  # Without its one row, a class would have no column.
    splits = [
        (np.flatnonzero((fold != k) | alone), np.flatnonzero(fold == k)) for k in np.unique(fold)
    ]
    values = cross_val_predict(classifier, X, y, cv=splits, method="decision_function")
    return LogisticRegression().fit(_columns(values), y)


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier behind the encoding of a table, with what it takes to read another like it.

    Parameters
    ----------
    encoder : TableEncoder or SparseEncoder
        Turns rows into a matrix.
    classifier : estimator
        Classifies that matrix.
    columns : list of str, optional
        Every column of the training file, in order. None for a LIBSVM-format file.
    target : str, optional
        The one that held the labels.
    has_header : bool, default=True
        Whether the file gave those names.
    grouped : list, optional
        The file's labels that were joined into one class, against all the others.
    positive : label, optional
        Of two classes, the one that `threshold` is about.
    threshold : float, optional
        Predict `positive` where its probability is at least this. None follows the classifier.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    encoder_, classifier_ : estimator
        The fitted steps.
    calibrator_ : LogisticRegression or None
        Turns decision values into probabilities, for a classifier that has none.
    """

    def __init__(
        self,
        encoder: Any,
        classifier: Any,
        *,
        columns: list[str] | None = None,
        target: str | None = None,
        has_header: bool = True,
        grouped: list[Any] | None = None,
        positive: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.encoder = encoder
        self.classifier = classifier
        self.columns = columns
        self.target = target
        self.has_header = has_header
        self.grouped = grouped
        self.positive = positive
        self.threshold = threshold

    def fit(self, X: Any, y: Any) -> Self:
        """Fit every step to these rows."""
        self.encoder_ = clone(self.encoder)
        rows, y = self.encoder_.fit_transform(X), np.asarray(y)
        self.classifier_ = clone(self.classifier).fit(rows, y)
        has_own = hasattr(self.classifier_, "predict_proba")
        self.calibrator_ = None if has_own else _calibrate(self.classifier, rows, y)
        self.classes_ = self.classifier_.classes_
        return self

    def _encode(self, X: Any) -> Any:
        check_fitted(self, "classes_")
        return self.encoder_.transform(X)

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        rows = self._encode(X)
        if self.calibrator_ is None:
            return np.asarray(self.classifier_.predict_proba(rows))
        return self.calibrator_.predict_proba(_columns(self.classifier_.decision_function(rows)))

    def predict(self, X: Any) -> Array:
        """Return the classifier's labels, or those that `threshold` gives."""
        if self.threshold is None:
            rows = self._encode(X)
            return np.asarray(self.classifier_.predict(rows))
        probabilities = self.predict_proba(X)
        if len(self.classes_) != 2:
            raise ValueError(
                f"a threshold needs two classes, and this model has {len(self.classes_)}. "
                "Train it with --positive or --negative."
            )
        side = int(self.classes_[0] != self.positive)
        called = probabilities[:, side] >= self.threshold
        return np.asarray(self.classes_[np.where(called, side, 1 - side)])
