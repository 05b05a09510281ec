"""Public data sets, prepared in the same way for every contestant."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import StandardScaler

IMAGES = {"fashion_mnist"}
MAX_HELD_OUT = 20_000


class MissingDataError(NotImplementedError):
    """A data set is not at hand. asv skips a benchmark whose set-up raises this base class."""


class Data(NamedTuple):
    """Training and test rows."""

    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any

    def astype(self, dtype: str) -> Self:
        """Return the same rows with features of another type."""
        return self._replace(
            X_train=self.X_train.astype(dtype, copy=False),
            X_test=self.X_test.astype(dtype, copy=False),
        )

    def head(self, n_train: int | None, n_test: int | None) -> "Data":
        """Return the first rows of each part; None keeps them all."""
        X_train, y_train, X_test, y_test = self
        return Data(X_train[:n_train], y_train[:n_train], X_test[:n_test], y_test[:n_test])


@dataclass(frozen=True)
class Dataset:
    """A data set in the folder FASTCLF_DATA, cut to its first rows. Call it to load it."""

    name: str
    n_train: int | None = None
    n_test: int | None = None
    standardised: bool = False  #: Images too.

    def __call__(self) -> Data:
        folder = os.environ.get("FASTCLF_DATA")
        if not folder:
            raise MissingDataError("FASTCLF_DATA is not set")
        stem = Path(folder, self.name)
        if (path := stem.with_suffix(".svm.gz")).exists():
            return _read_sparse(path, stem.with_suffix(".t.svm.gz")).head(self.n_train, self.n_test)
        if not (path := stem.with_suffix(".npz")).exists():
            raise MissingDataError(f"{folder} has no data set {self.name}")
        X_train, y_train, X_test, y_test = _read_dense(path).head(self.n_train, self.n_test)
        if self.name in IMAGES and not self.standardised:
            return Data(_rows(X_train) / 255, y_train, _rows(X_test) / 255, y_test)
        scale = StandardScaler().fit(_rows(X_train)).transform
        return Data(scale(_rows(X_train)), y_train, scale(_rows(X_test)), y_test)


def _rows(X: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(X, dtype=np.float64)


def _read_sparse(train: Path, test: Path) -> Data:
    data = Data(*load_svmlight_files([train, test]))
    for X in (data.X_train, data.X_test):
        # LIBSVM and LIBLINEAR take only 32-bit indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return data


def _read_dense(path: Path) -> Data:
    with np.load(path) as arrays:
        if "X_test" in arrays:
            return Data(*(arrays[field] for field in Data._fields))
        X, y = arrays["X_train"], arrays["y_train"]
    order = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(order, [min(len(y) // 5, MAX_HELD_OUT)])
    return Data(X[train], y[train], X[test], y[test])
