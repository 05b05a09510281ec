"""The shapes of data that the sweep draws, and data of each shape."""

from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from sweep.draws import log_uniform

MAX_STORED = 10_000_000
#: How many rows are held out to compare the answers on.
N_PROBES = 200
N_FACTORS = 10


@dataclass(frozen=True)
class Shape:
    """All that decides a data set, but for its seed."""

    rows: int
    features: int
    classes: int
    #: Values stored in a row: `features`, unless the rows are sparse.
    stored: int
    queries: int
    values: str
    layout: str
    dtype: str
    #: About the distance between two classes, in standard deviations.
    separation: float
    imbalanced: bool
    text_labels: bool

    @property
    def sparse(self) -> bool:
        """Whether the rows are a SciPy matrix."""
        return self.layout in ("CSR", "CSC")

    @property
    def size(self) -> int:
        """How many values the training rows store."""
        return self.rows * self.stored

    @property
    def regular(self) -> bool:
        """Whether the data have no ties, like scales, and rows enough for their covariance."""
        spare_rows = self.rows - self.classes
        return self.values in ("independent", "correlated") and spare_rows > 2 * self.features

    def __str__(self) -> str:
        words = [f"{self.rows:,} x {self.features:,} {self.values} {self.dtype} {self.layout}"]
        words += [f"{self.stored} a row"] * self.sparse
        words += [f"{self.classes} {'imbalanced ' * self.imbalanced}classes"]
        words += [f"{self.separation:g} apart"] + ["text labels"] * self.text_labels
        return ", ".join([*words, f"{self.queries:,} queries"])


class Data(NamedTuple):
    """Rows to fit, rows to time the answers on, and labelled rows to compare them on."""

    X: Any
    y: np.ndarray
    queries: Any
    probes: Any
    probe_y: np.ndarray


def draw_shape(rng: Random) -> Shape:
    """Draw a shape that fits in memory."""
    while True:
        shape = _draw_any_shape(rng)
        if (shape.rows + shape.queries + N_PROBES) * shape.stored <= MAX_STORED:
            return shape


def _draw_any_shape(rng: Random) -> Shape:
    rows, is_sparse = log_uniform(rng, 50, 100_000), rng.random() < 0.25
    features = log_uniform(rng, 20, 2**20) if is_sparse else log_uniform(rng, 2, 2**15)
    dense_values = ["independent", "correlated", "correlated", "unscaled", "binary", "counts"]
    return Shape(
        rows=rows,
        features=features,
        classes=2 if rng.random() < 0.35 else log_uniform(rng, 3, min(1000, rows // 6)),
        stored=log_uniform(rng, 3, min(300, features // 4)) if is_sparse else features,
        queries=log_uniform(rng, 20, 20_000),
        values=rng.choice(["unit-length", "counts", "binary"] if is_sparse else dense_values),
        layout=rng.choice(["CSR"] * 5 + ["CSC"] if is_sparse else ["C"] * 4 + ["F", "DataFrame"]),
        dtype=rng.choice(["float64"] * 3 + ["float32"]),
        separation=rng.choice([1, 3, 3, 8]),
        imbalanced=rng.random() < 0.3,
        text_labels=rng.random() < 0.15,
    )


def generate(shape: Shape, seed: list[int], regression: bool) -> Data:
    """Return data of a shape. A regression's target is a noisy function of the class."""
    rng = np.random.default_rng(seed)
    n, end = shape.rows, shape.rows + shape.queries
    y = _labels(rng, shape, end + N_PROBES)
    X = (_sparse_rows if shape.sparse else _dense_rows)(rng, shape, y)
    if regression:
        y = rng.normal(size=shape.classes)[y] + 0.3 * rng.normal(size=len(y))
    elif shape.text_labels:
        y = np.array([f"class {label}" for label in range(shape.classes)], dtype=object)[y]
    train, queries, probes = (_laid_out(part, shape) for part in (X[:n], X[n:end], X[end:]))
    return Data(train, y[:n], queries, probes, y[end:])


def take(X: Any, rows: slice) -> Any:
    """Return some rows of any of the layouts."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def as_float64(X: Any) -> Any:
    """Return rows of any of the layouts as an array or a CSR matrix."""
    return sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)


def _labels(rng: np.random.Generator, shape: Shape, count: int) -> np.ndarray:
    """Draw labels, with five training rows at least in each class, as five folds need."""
    shares = np.arange(1.0, shape.classes + 1) ** (-3 / np.log2(shape.classes) ** 0.5)
    y = rng.choice(shape.classes, count, p=shares / shares.sum() if shape.imbalanced else None)
    y[: 5 * shape.classes] = np.arange(5 * shape.classes) % shape.classes
    rng.shuffle(y[: shape.rows])
    return y


def _dense_rows(rng: np.random.Generator, shape: Shape, y: np.ndarray) -> np.ndarray:
    d = shape.features
    width = d if shape.values == "independent" else min(d, N_FACTORS)
    X = rng.normal(0, shape.separation / np.sqrt(2 * width), (shape.classes, width))[y]
    X += rng.standard_normal(X.shape)
    if shape.values != "independent":
        X = X @ rng.normal(0, width**-0.5, (width, d))
        X += rng.uniform(-0.5, 0.5, X.shape)
    if shape.values == "binary":
        return rng.uniform(0, 1.5, d) < X
    if shape.values == "counts":
        return 1 + np.floor(np.exp(1 + X / X.std()))
    if shape.values == "unscaled":
        return (X + rng.uniform(0, 5, d)) * 10 ** rng.uniform(-2, 3, d)
    return X / X.std()


def _sparse_rows(rng: np.random.Generator, shape: Shape, y: np.ndarray) -> sparse.csr_matrix:
    """Draw words by Zipf's law. Each class has its own ranking for a share of them."""
    d, size = shape.features, (len(y), shape.stored)
    ranks = (d ** rng.random(size)).astype(np.int64) - 1
    topical = rng.random(size) < shape.separation / 12
    ranks += topical * rng.integers(d, size=shape.classes)[y, None]
    columns = rng.permutation(d)[ranks.ravel() % d]
    starts = np.arange(len(y) + 1) * shape.stored
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=(len(y), d))
    X.sum_duplicates()
    if shape.values == "unit-length":
        X.data *= rng.uniform(1, 3, X.nnz)
        return normalize(X)
    return X.sign() if shape.values == "binary" else X


def _laid_out(X: Any, shape: Shape) -> Any:
    if shape.sparse:
        return X.astype(shape.dtype).asformat(shape.layout.lower())
    X = np.array(X, dtype=shape.dtype, order="C" if shape.layout == "C" else "F")
    return pd.DataFrame(X).add_prefix("x") if shape.layout == "DataFrame" else X
