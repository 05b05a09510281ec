"""How much the score of held-out rows falls when one of the file's columns is shuffled."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._tables.encoders import SparseEncoder
from fastclf.workflow._compare.nested_cv import fitting_sample
from fastclf.workflow._compare.scores import class_scores, label_score, mean_auc
from fastclf.workflow._compare.splitting import Split, sample_rows
from fastclf.workflow._data.dataset import take
from fastclf.workflow._final.model import FinalModel

MOST_COLUMNS, MOST_ROWS, REPEATS = 100, 2000, 3


class ColumnImportance(NamedTuple):
    """The mean fall of the metric, and its standard deviation over the splits and shuffles."""

    column: str
    importance: float
    deviation: float


def _columns(final: FinalModel) -> dict[int, str]:
    """Name the columns by their positions. Of too many, keep the numbers that best part classes."""
    data, train = final.data, final.splits[-1].train
    rows = train[sample_rows(final.task.codes[train], MOST_ROWS, final.spec.seed)]
    if is_sparse := sparse.issparse(X := take(data.X, rows)):
        encoder = SparseEncoder(scale=False).fit(X)
        names, X = {i: f"feature {i}" for i in encoder.columns_.tolist()}, encoder.transform(X)
    else:
        names = dict(enumerate(getattr(X, "columns", data.numeric)))
    if len(names) <= MOST_COLUMNS:
        return names
    merits = np.full(len(names), np.inf)
    if is_sparse or data.numeric:
        from sklearn.feature_selection import f_classif  # Slow to import, and seldom needed.

        numbers = X if is_sparse else take(X.T, np.arange(len(data.numeric))).T
        numbers = numbers if is_sparse else np.nan_to_num(np.asarray(numbers, np.float64))
        merits[: numbers.shape[1]] = np.nan_to_num(f_classif(numbers, final.task.codes[rows])[0])
    places = np.array(list(names))[np.argsort(-merits, kind="stable")[:MOST_COLUMNS]]
    return {place: names[place] for place in places.tolist()}


def _shuffled(X: Any, column: int, order: Array) -> Any:
    """Give row i the value that row ``order[i]`` has in one column."""
    if sparse.issparse(X):
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        rows = np.where(X.indices == column, np.argsort(order)[rows], rows)
        return sparse.csr_matrix((X.data, (rows, X.indices)), X.shape)
    if hasattr(X, "columns"):
        X = X.copy(deep=False)
        X.isetitem(column, X.iloc[:, column].array[order])
        return X
    X = X.copy()
    X[:, column] = X[order, column]
    return X


def _sampled(final: FinalModel) -> Iterator[Split]:
    """Yield splits, from the last, until enough rows have been held out."""
    codes, left = final.task.codes, MOST_ROWS
    for train, test in reversed(final.splits):
        both = np.ptp(codes[train]) and (final.task.metric != "auc" or np.ptp(codes[test]))
        if both and left > MOST_ROWS / 2:
            test = test[sample_rows(codes[test], MOST_ROWS, final.spec.seed)]
            left -= len(test)
            yield Split(fitting_sample(final.spec, codes, train), test)


def _falls(final: FinalModel, split: Split, columns: list[int], rng: Any) -> Array:
    """Return the fall of the score for each column and shuffle."""
    task, (encoder, model) = final.task, final.unfitted(split.train)
    true, classes = task.codes[split.test], range(len(task.classes))
    model.fit(encoder.fit_transform(take(task.X, split.train)), task.codes[split.train])

    def scores(X: Any) -> Array:
        rows, count = encoder.transform(X), X.shape[0] // len(true)
        if task.metric == "auc":
            parts = np.split(class_scores(model, rows, classes), count)
            return np.array([mean_auc(true, part) for part in parts])
        parts = np.split(model.predict(rows), count)
        return np.array([label_score(task.metric, true, part, task.positive) for part in parts])

    # All the shuffles of a column are predicted at once.
    copies, starts = take(task.X, np.tile(split.test, REPEATS)), len(true) * np.arange(REPEATS)
    order = np.concatenate([start + rng.permutation(len(true)) for start in starts])
    shuffled = [scores(_shuffled(copies, column, order)) for column in columns]
    return np.asarray(scores(take(task.X, split.test)) - shuffled)


def permutation_importance(final: FinalModel) -> list[ColumnImportance]:
    """List the columns, from the most important."""
    names, rng = _columns(final), np.random.default_rng(final.spec.seed)
    if not (parts := [_falls(final, split, list(names), rng) for split in _sampled(final)]):
        return []
    falls = np.hstack(parts)
    found = map(ColumnImportance, names.values(), falls.mean(1).tolist(), falls.std(1).tolist())
    return sorted(found, key=lambda own: -own.importance)
