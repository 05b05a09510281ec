"""The pipeline that the commands train and save: from a table's rows to labels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted
from fastclf._tables.encoders import Encoder, TableEncoder, parse_numbers
from fastclf._tables.frames import goes_by_name, has_names, names_by_position
from fastclf._tables.spelling import as_text, find, fold, label_key, tidy
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import cross_val_predict

CALIBRATION_FOLDS = 3  # Each costs one more fit of the classifier.


def group_name(grouped: Sequence[Any]) -> str:
    """Name the class that these labels make together."""
    return " or ".join(map(str, grouped))


def regroup(labels: Array, grouped: Sequence[Any], exact: bool) -> Array:
    """Reduce labels to two classes: those in the group, and all others."""
    unique, codes = np.unique(labels, return_inverse=True)
    name, key = group_name(grouped), tidy if exact else label_key
    keys = {key(as_text(label)) for label in (name, *grouped)}  # Some may be grouped already.
    inside = [key(as_text(label)) in keys for label in unique.tolist()]
    return np.where(inside, name, f"not {name}")[codes]


def _columns(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _calibrate(
    classifier: BaseEstimator, X: Any, y: Array, fold: Array | None
) -> LogisticRegression:
    """Fit a logistic regression to decision values from held-out rows (Platt's method)."""
    codes = np.unique(y, return_inverse=True)[1]
    if fold is None:
        fold = np.argsort(np.argsort(codes, kind="stable")) % CALIBRATION_FOLDS
    # A class that lies within one fold stays in training, or it would have no column.
    alone = np.bincount(np.unique(codes * len(y) + fold) // len(y))[codes] == 1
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
    settled : dict, optional
        What reading the training file decided, for a new file that leaves it open: "decimals" (each
        column's mark), "format", "separator", "spellings" ("keep" if they tell labels apart),
        "seconds" (the unit of durations), "categories" (checksums of all that a column had),
        "names" (whether they were given) and "features" (those of a table that stayed sparse).

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    encoder_, classifier_ : estimator
        The fitted steps.
    calibrator_ : LogisticRegression or None
        Turns decision values into probabilities, for a classifier that has none.
    """

    settled: dict[str, Any] | None = None  # For pickles that lack this parameter.

    def __init__(
        self,
        encoder: Encoder,
        classifier: BaseEstimator,
        *,
        columns: list[str] | None = None,
        target: str | None = None,
        has_header: bool = True,
        grouped: list[Any] | None = None,
        positive: Any = None,
        threshold: float | None = None,
        settled: dict[str, Any] | None = None,
    ) -> None:
        self.encoder = encoder
        self.classifier = classifier
        self.columns = columns
        self.target = target
        self.has_header = has_header
        self.grouped = grouped
        self.positive = positive
        self.threshold = threshold
        self.settled = settled

    @property
    def _exact_labels(self) -> bool:
        return (self.settled or {}).get("spellings") == "keep"

    def _match_classes(self, labels: Array) -> Array:
        """Group and spell labels as training did. One that is no class stays as it is."""
        if self.grouped:
            return regroup(labels, self.grouped, self._exact_labels)
        unique, codes = np.unique(labels, return_inverse=True)
        texts, known = unique.tolist(), self.classes_.tolist()
        places = find(texts, known, tidy if self._exact_labels else label_key)
        pairs = zip(texts, places, strict=True)
        return np.array([text if i < 0 else known[i] for text, i in pairs], object)[codes]

    def _named(self, X: Any, encoder: TableEncoder) -> Any:
        """Return a pandas frame that has the names of training, or an array of just the numbers."""
        features = encoder._features
        if hasattr(X, "columns"):
            X = X if hasattr(X, "iloc") else X.to_pandas()
            if goes_by_name(X.columns, has_names(X.columns), features, self.has_header):
                return X
        else:
            X = X if hasattr(X, "dtype") else np.array(X, object)  # Numbers stay numbers.
            if X.ndim == 1 and len(features) == 1 and encoder.text:  # As a vectoriser takes them.
                X = np.asarray(X, object)[:, None]
            if X.ndim != 2 or (features == encoder.numeric and X.shape[1] == len(features)):
                return X
        import pandas as pd

        names = names_by_position("X", X.shape[1], features, self.columns, self.target)
        return pd.DataFrame(X).set_axis(names, axis=1)

    def _parsed(self, X: Any) -> Any:
        encoder, settled = self.encoder_, self.settled or {}
        if isinstance(encoder, TableEncoder):
            return parse_numbers(self._named(X, encoder), encoder, settled)
        if "features" not in settled or sparse.issparse(X):
            return X
        plain = TableEncoder(settled["features"], [])
        return np.nan_to_num(plain._numbers(parse_numbers(self._named(X, plain), plain, settled)))

    def fit(self, X: Any, y: Any, folds: Array | None = None) -> Self:
        """Fit every step to these rows. `folds` numbers the parts that calibration holds out."""
        self.encoder_ = clone(self.encoder)
        rows, y = self.encoder_.fit_transform(self._parsed(X)), np.asarray(y)
        y = regroup(y, self.grouped, self._exact_labels) if self.grouped else y
        self.classifier_ = clone(self.classifier).fit(rows, y)
        has_own = hasattr(self.classifier_, "predict_proba")
        self.calibrator_ = None if has_own else _calibrate(self.classifier, rows, y, folds)
        self.classes_ = self.classifier_.classes_
        return self

    def _encode(self, X: Any) -> Any:
        check_fitted(self, "classes_")
        return self.encoder_.transform(self._parsed(X))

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on labels as a file has them, as `fastclf evaluate` finds it.

        They are grouped and spelled as in training, and a row without one is left out.
        """
        predicted, given = self.predict(X).astype(object), column_or_1d(np.asarray(y, object))
        check_consistent_length(predicted, given, sample_weight)
        texts = np.array(list(map(as_text, given)))
        known = [*self.classes_.tolist(), *(self.grouped or ())]
        missing = getattr(self.encoder_, "missing", None)
        gaps = [text for text in set(texts) if not (fold(text, missing) or text in known)]
        if not (labelled := ~np.isin(texts, gaps)).any():
            raise ValueError("y has no labels.")
        right = predicted == self._match_classes(texts)
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right[labelled], weights=weights))
