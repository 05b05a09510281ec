"""Turn a table's rows into a matrix.

scikit-learn's transformers learn the scales and the words. Only those are kept, so a saved model
does not depend on the transformers' private attributes.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import check_array

from fastclf._core.arrays import Array
from fastclf._core.fitted_state import derived, forget
from fastclf._tables.messages import listing, quote
from fastclf._tables.reader.options import ReadOptions
from fastclf._tables.spelling import find, fold, name_key
from fastclf._tables.tf_idf import learn_words, make_vectorizer

_MARK = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|inf)")  # Of a gap, and a number too.
_CELLS_AT_ONCE = 2**20
MOST_CATEGORIES = 100  # A column's rarer categories get no feature of their own.


def _pick(X: Any, names: list[str]) -> Any:
    if not hasattr(X, "columns"):
        raise ValueError(f"This model needs a data frame, with {listing(map(quote, names))}.")
    places = find(names, X.columns, name_key)
    if missing := [name for name, place in zip(names, places, strict=True) if place < 0]:
        raise ValueError(f"X lacks the columns {listing(map(quote, missing))}.")
    return X.iloc[:, places].set_axis(names, axis=1)


def _medians(numbers: Array) -> Array:
    """Return each column's median, or 0 if it has only gaps."""
    ordered, counts = np.sort(numbers, axis=0), np.count_nonzero(~np.isnan(numbers), axis=0)
    middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.where(counts, middle.mean(axis=0), 0.0)


def _usual(texts: list[str], codes: Array) -> list[str]:
    """Return a column's most frequent categories, sorted."""
    categories, merged = np.unique(np.array(texts, object), return_inverse=True)
    order = np.argsort(-np.bincount(merged[codes]), kind="stable")
    return sorted(categories[order[:MOST_CATEGORIES]])


def _blocks(length: int, breadth: int) -> Iterator[slice]:
    """Cut a matrix along one side, so that the copies made of each part are small."""
    step = max(1, _CELLS_AT_ONCE // max(1, breadth))
    return (slice(start, start + step) for start in range(0, length, step))


class TableEncoder(TransformerMixin, BaseEstimator):
    """Fill and standardise numbers, one-hot encode categories, and weigh words by TF-IDF.

    It takes a data frame with these columns among others, or an array of just the numbers. A gap
    among numbers gets their median, and one among categories is a category. An unknown category has
    zeros throughout. Spelling tells categories apart only in the columns that are `exact`.
    `missing` replaces the usual marks of a gap. With `text`, the result is sparse unless `dense`.
    """

    # For models that lack these.
    exact: list[str] | None = None
    missing: list[str] | None = None
    text: list[str] | None = None
    dense = False

    def __init__(
        self,
        numeric: list[str],
        categorical: list[str],
        scale: bool = True,
        exact: list[str] | None = None,
        missing: list[str] | None = None,
        text: list[str] | None = None,
        dense: bool = False,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.scale = scale
        self.exact = exact
        self.missing = missing
        self.text = text
        self.dense = dense

    @property
    def _features(self) -> list[str]:
        return [*self.numeric, *self.categorical, *(self.text or ())]

    def _numbers(self, X: Any) -> Array:
        if hasattr(X, "columns") or self._features != self.numeric:
            X = _pick(X, self.numeric).to_numpy(np.float64, na_value=np.nan)
        numbers = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        if numbers.shape[1] != len(self.numeric):
            raise ValueError(f"X has {numbers.shape[1]} features, not {len(self.numeric)}.")
        if marks := [float(mark) for mark in self.missing or () if _MARK.fullmatch(mark)]:
            return np.where(np.isin(numbers, marks), np.nan, numbers)
        return np.asarray(numbers)

    def _fold(self, name: str, values: Iterable[Any]) -> list[str]:
        """Return values of a column in the form of `categories_`."""
        exact = name in (self.exact or ())
        return [fold(value, self.missing, exact) for value in values]

    def _texts(self, X: Any, names: list[str] | None) -> Iterator[tuple[list[str], Array]]:
        """Yield each column's different values, folded, and each row's position among them."""
        for name, column in _pick(X, names).items() if names else ():
            codes, values = column.factorize()  # A null has the code -1, so it finds the last text.
            yield self._fold(name, values.tolist()) + [""] * bool((codes < 0).any()), codes

    def _fit_numbers(self, numbers: Array) -> None:
        for at in _blocks(*numbers.shape[::-1]):
            self.fill_[at] = _medians(own := numbers[:, at])
            if self.scale:
                scaler = StandardScaler().fit(np.where(np.isnan(own), self.fill_[at], own))
                self.mean_[at], self.scale_[at] = scaler.mean_, scaler.scale_

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the fill values, scales, categories and words of these rows."""
        forget(self)
        self.fill_, self.mean_ = np.zeros((2, len(self.numeric)))
        self.scale_ = np.ones(len(self.numeric))
        if self.numeric:
            self._fit_numbers(self._numbers(X))
        self.categories_ = [_usual(*column) for column in self._texts(X, self.categorical)]
        if self.text:
            learnt = [
                learn_words([texts[i] for i in at]) for texts, at in self._texts(X, self.text)
            ]
            self.words_, self.idf_ = map(list, zip(*learnt, strict=True))
        return self

    @derived
    def _vectorizers(self) -> list[Any]:
        return list(map(make_vectorizer, self.words_, self.idf_))

    def _write_numbers(self, numbers: Array, out: Array) -> None:
        for at in _blocks(*numbers.shape):
            filled = np.where(np.isnan(own := numbers[at]), self.fill_, own)
            out[at, : len(self.fill_)] = (filled - self.mean_) / self.scale_

    def _write_categories(self, X: Any, out: Array) -> None:
        first, columns = len(self.numeric), self._texts(X, self.categorical)
        for (texts, codes), categories in zip(columns, self.categories_, strict=True):
            known = {category: place for place, category in enumerate(categories, first)}
            places = np.array([known.get(text, -1) for text in texts], int)[codes]
            out[rows := np.flatnonzero(places >= 0), places[rows]] = 1
            first += len(categories)

    def transform(self, X: Any) -> Any:
        """Return the numbers, then one column for each category, and then one for each word."""
        numbers = self._numbers(X) if self.numeric else None
        width = len(self.numeric) + sum(map(len, self.categories_))
        out = np.zeros((len(X), width))
        if numbers is not None:
            self._write_numbers(numbers, out)
        self._write_categories(X, out)
        if not self.text:
            return out
        columns = zip(self._vectorizers, self._texts(X, self.text), strict=True)
        blocks = [sparse.csr_matrix(own.transform(texts))[codes] for own, (texts, codes) in columns]
        rows = sparse.hstack([sparse.csr_matrix(out), *blocks], "csr")
        return rows.toarray() if self.dense else rows


def _read_numbers(cells: Array, names: list[str], missing: Any, marks: dict[str, str]) -> Array:
    """Read columns of text, or of text and numbers, as those of a file."""
    if "," not in map(marks.get, names):
        with contextlib.suppress(TypeError, ValueError):  # What Python reads needs no Arrow.
            return cells.astype(np.float64)
    from fastclf._tables.reader.table import DataTable
    from fastclf._tables.reader.typed_files import from_values

    found = from_values(cells.T.tolist(), missing, names=names)
    table = DataTable("X", found, ReadOptions(missing=missing), None)
    return table.numbers(names, table.decimal_marks(names, marks)).T


def parse_numbers(X: Any, encoder: TableEncoder, settled: dict[str, Any]) -> Any:
    """Return X with numbers where its numeric columns hold text or durations."""
    names, marks = encoder.numeric, settled.get("decimals", {})
    if not hasattr(X, "columns"):
        if X.dtype.kind not in "OU" or X.shape[1:] != (len(names),):
            return X
        return _read_numbers(X.astype(object), names, encoder.missing, marks)
    kinds, places = [dtype.kind for dtype in X.dtypes], find(names, X.columns, name_key)
    X, found = (
        X.copy(deep=False),
        {name: i for name, i in zip(names, places, strict=True) if i >= 0},
    )
    for place in (i for i in found.values() if kinds[i] == "m" and "seconds" in settled):
        X.isetitem(place, X.iloc[:, place].dt.total_seconds())
    if textual := {name: i for name, i in found.items() if kinds[i] in "OU"}:
        cells = X.iloc[:, places := list(textual.values())].astype(object).to_numpy(na_value=np.nan)
        X.isetitem(places, _read_numbers(cells, list(textual), encoder.missing, marks))
    return X


class SparseEncoder(TransformerMixin, BaseEstimator):
    """Keep the columns of a sparse matrix that training used, divided by their largest magnitude.

    Centring would make it dense. Column i is index i of a LIBSVM-format file, of any width.
    """

    def __init__(self, scale: bool = True, dense: bool = False) -> None:
        self.scale = scale
        self.dense = dense

    def _select(self, X: Any) -> Any:
        # Hashed indices number in the billions, so nothing here may have an entry for each.
        X = sparse.csr_array(X, dtype=np.float64)
        places = np.searchsorted(self.columns_, X.indices).clip(max=len(self.columns_) - 1)
        kept = self.columns_[places] == X.indices
        starts = np.append(0, np.cumsum(kept))[X.indptr]
        shape = X.shape[0], len(self.columns_)
        return sparse.csr_matrix((X.data[kept], places[kept], starts), shape)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which columns these rows use, and their scales."""
        used = np.unique(sparse.csr_array(X).indices).astype(np.int64)
        self.columns_ = used if len(used) else np.zeros(1, np.int64)
        self.scale_ = np.ones(len(self.columns_))
        if self.scale:
            self.scale_ = MaxAbsScaler().fit(self._select(X)).scale_
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns."""
        rows = self._select(X)
        rows.data *= (1 / self.scale_)[rows.indices]
        return rows.toarray() if self.dense else rows


Encoder: TypeAlias = TableEncoder | SparseEncoder
