"""Turn a table's rows into a matrix.

scikit-learn's transformers learn the fill values and scales. Only those are kept, so a saved model
does not depend on the transformers' private attributes.
"""

import contextlib
import re
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import check_array

from fastclf._core.arrays import Array
from fastclf._tables.messages import listing, quote
from fastclf._tables.reader.options import ReadOptions
from fastclf._tables.spelling import find, fold, name_key

_MARK = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|inf)")  # Of a gap, and a number too.
MOST_CATEGORIES = 100  # A column's rarer categories get no feature of their own.


def _pick(X: Any, names: list[str]) -> Any:
    if not hasattr(X, "columns"):
        raise ValueError(f"This model needs a data frame, with {listing(map(quote, names))}.")
    places = find(names, X.columns, name_key)
    if missing := [name for name, place in zip(names, places, strict=True) if place < 0]:
        raise ValueError(f"X lacks the columns {listing(map(quote, missing))}.")
    return X.iloc[:, places].set_axis(names, axis=1)


class TableEncoder(TransformerMixin, BaseEstimator):
    """Fill gaps in numbers with the median, standardise them, and one-hot encode categories.

    It takes a data frame with these columns among others, or an array of just the numbers. A gap
    among categories is a category. An unknown one has zeros throughout. Spelling tells categories
    apart only in the columns that are `exact`. `missing` replaces the usual marks of a gap.
    """

    # For pickles that lack these parameters.
    exact: list[str] | None = None
    missing: list[str] | None = None

    def __init__(
        self,
        numeric: list[str],
        categorical: list[str],
        scale: bool = True,
        exact: list[str] | None = None,
        missing: list[str] | None = None,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.scale = scale
        self.exact = exact
        self.missing = missing

    def _numbers(self, X: Any) -> Array:
        if hasattr(X, "columns") or self.categorical:
            X = _pick(X, self.numeric).to_numpy(np.float64, na_value=np.nan)
        numbers = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        if marks := [float(mark) for mark in self.missing or () if _MARK.fullmatch(mark)]:
            return np.where(np.isin(numbers, marks), np.nan, numbers)
        return np.asarray(numbers)

    def _fold(self, name: str, values: Iterable[Any]) -> list[str]:
        """Return values of a column in the form of `categories_`."""
        exact = name in (self.exact or ())
        return [fold(value, self.missing, exact) for value in values]

    def _usual_categories(self, name: str, column: Any) -> list[str]:
        codes, values = column.factorize()  # A null has the code -1, so it finds the last text.
        texts = self._fold(name, values) + [""] * bool((codes < 0).any())
        categories, merged = np.unique(np.array(texts, object), return_inverse=True)
        order = np.argsort(-np.bincount(merged[codes]), kind="stable")
        return sorted(categories[order[:MOST_CATEGORIES]])

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the fill values, scales and categories of these rows."""
        self.fill_, self.mean_ = np.zeros((2, len(self.numeric)))
        self.scale_ = np.ones(len(self.numeric))
        if self.numeric:
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            self.fill_ = imputer.fit(numbers := self._numbers(X)).statistics_
            if self.scale:
                scaler = StandardScaler().fit(self._filled(numbers))
                self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        self.categories_ = [self._usual_categories(name, X[name]) for name in self.categorical]
        return self

    def _filled(self, numbers: Array) -> Array:
        if numbers.shape[1] != len(self.fill_):
            raise ValueError(f"X has {numbers.shape[1]} features, not {len(self.fill_)}.")
        return np.where(np.isnan(numbers), self.fill_, numbers)

    def _one_hot(self, name: str, column: Any, categories: list[str]) -> Array:
        codes, values = column.factorize()
        known = {category: position for position, category in enumerate(categories)}
        positions = np.array([known.get(text, -1) for text in [*self._fold(name, values), ""]])
        return np.asarray(positions[codes, None] == np.arange(len(categories)))

    def transform(self, X: Any) -> Array:
        """Return the numbers, and then one column for each category."""
        blocks = []
        if self.numeric:
            blocks.append((self._filled(self._numbers(X)) - self.mean_) / self.scale_)
        if self.categorical:
            pairs = zip(_pick(X, self.categorical).items(), self.categories_, strict=True)
            blocks += [self._one_hot(name, column, known) for (name, column), known in pairs]
        return np.ascontiguousarray(np.hstack(blocks), np.float64)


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


def parse_strings(X: Any, encoder: TableEncoder, marks: dict[str, str]) -> Any:
    """Return X with numbers where its numeric columns hold text. `marks` are those of training."""
    names = encoder.numeric
    if not hasattr(X, "columns"):
        cells = np.asarray(X)
        if cells.dtype.kind not in "OU" or cells.shape[1:] != (len(names),):
            return X
        return _read_numbers(np.asarray(X, object), names, encoder.missing, marks)
    kinds, places = [dtype.kind for dtype in X.dtypes], find(names, X.columns, name_key)
    pairs = zip(names, places, strict=True)
    if not (textual := {name: i for name, i in pairs if i >= 0 and kinds[i] in "OU"}):
        return X
    X, places = X.copy(deep=False), list(textual.values())
    cells = X.iloc[:, places].astype(object).to_numpy(na_value=np.nan)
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
