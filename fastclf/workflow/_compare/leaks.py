"""Signs that held-out rows are not new to a model, so that its scores flatter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._tables.messages import listing, quote
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.task import ComparisonTask
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._data.groups_and_times import date_readings

_MANY_VALUES = 10
_PAIRS_OF_A_VALUE = 4  # More would let one frequent value stand for its column.
_MOST_ROWS, _CELLS_AT_ONCE = 50_000, 1 << 20
#: The most disagreement of labels between neighbours, as a share of what chance gives. If they also
#: agree where one number meets the next, they merely rise with it, as with any good feature.
_WITHIN_VALUES, _BETWEEN_VALUES, _OVERALL = 0.1, 0.5, 0.03
#: The same for all the pairs that tie. Amounts that decide a few rows, among zeros, are no groups.
_WITH_FREQUENT_VALUES = 2 / 3
_ALONG_TIME = 0.5  # The same for neighbours in time, which a shuffled split takes as independent.
_FEWEST_EXPECTED = 8  # Disagreements. To see none of fewer proves little.
_MANY_COPIES, _FEWEST_COPIES = 0.05, 5  # As a share of the held-out rows, and as a count.


def _deciding(values: Array, ordered: Array, codes: Array, repeating: float) -> tuple[Array, Array]:
    """Mark the columns whose repeated values go with one label, and those that decide all labels.

    `values` has a row for each column. Sorted by it, each row is compared with the next.
    """
    order = np.argsort(values, axis=1, kind="stable")
    values, labels = np.take_along_axis(values, order, axis=1), codes[order]
    differ, tied = labels[:, 1:] != labels[:, :-1], values[:, 1:] == values[:, :-1]
    chance = 1 - (np.bincount(codes) / len(codes))[labels[:, :-1]]

    def agree(pairs: Array, limit: float) -> Array:
        expected = (chance * pairs).sum(axis=1)
        return np.asarray(
            (expected >= _FEWEST_EXPECTED) & ((differ & pairs).sum(1) <= limit * expected)
        )

    early = tied.copy()
    early[:, _PAIRS_OF_A_VALUE:] &= (
        values[:, : -_PAIRS_OF_A_VALUE - 1] != values[:, _PAIRS_OF_A_VALUE:-1]
    )
    n_repeated = (tied[:, 1:] & ~tied[:, :-1]).sum(axis=1) + tied[:, 0]
    repeats = (n_repeated >= _MANY_VALUES) & (tied.mean(axis=1) >= repeating)
    rises = ordered & agree(~tied, _BETWEEN_VALUES)
    steps = ~tied & ~np.isnan(values[:, 1:])
    many = steps.sum(axis=1) >= _MANY_VALUES
    overall = many & agree(np.ones_like(tied), _OVERALL)
    by_value = repeats & agree(early, _WITHIN_VALUES) & agree(tied, _WITH_FREQUENT_VALUES)
    return by_value & (~rises | overall), overall


def _columns(data: Dataset, rows: Array) -> Iterator[tuple[list[str], Array, bool]]:
    """Yield some columns' names, their values as numbers, and whether those have an order."""
    frame, step = data.X.iloc[rows], max(1, _CELLS_AT_ONCE // len(rows))
    for name, cells in (data._unused or {}).items():
        codes = cells.take(rows).to_pandas().replace("", None).factorize()[0]
        yield [name], np.where(codes < 0, np.nan, codes)[None], False
    for first in range(0, len(data.categorical), step):
        names = data.categorical[first : first + step]
        yield names, np.array([frame[name].factorize()[0] for name in names], float), False
    for first in range(0, len(data.numeric), step):
        names = data.numeric[first : first + step]
        yield names, frame[names].to_numpy(np.float64).T, True


def _times(data: Dataset, rows: Array) -> Iterator[tuple[str, Array]]:
    """Yield the columns that may be times: dates, and numbers that rise all down the table."""
    for name, cells in (data._unused or {}).items():
        codes, texts = cells.take(rows).to_pandas().replace("", None).factorize()
        if data.left_out[name] == "dates" and len(texts):
            readings = date_readings([str(text).strip() for text in texts]).values()
            times = max(readings, key=lambda own: own.notna().sum())
            yield name, np.where(codes < 0, np.datetime64("NaT"), np.asarray(times)[codes])
    numbers = data.X.iloc[np.sort(rows)[:: max(1, len(rows) // 100)], : len(data.numeric)]
    for name in numbers.columns[(np.diff(numbers, axis=0) > 0).all(axis=0)]:
        yield name, data.X[name].to_numpy()[rows]


def _in_runs(times: Array, codes: Array) -> bool:
    """Say whether the label seldom changes from one time to the next."""
    known = ~np.isnan(times)
    labels = codes[known][np.argsort(times[known], kind="stable")]
    expected = (1 - np.bincount(labels)[labels[:-1]] / len(labels)).sum()
    changes = np.count_nonzero(np.diff(labels))
    # By chance alone, their number strays by about its square root.
    return bool(changes < min(_ALONG_TIME * expected, expected - 3 * expected**0.5))


def column_notes(data: Dataset, task: ComparisonTask) -> list[str]:
    """Name the columns with many values that all but decide the label."""
    if not hasattr(data.X, "columns"):
        return []
    rows = np.random.default_rng(0).permutation(len(data.y))  # Ties must not keep a sorted order.
    if (groups := task.structure.groups) is not None:
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    if len(rows) < 2 * _MANY_VALUES:
        return []
    # In pairs, half of the rows would tie with the next. A sample parts most such pairs.
    repeating, rows = 0.25 * min(1, _MOST_ROWS / len(rows)), rows[:_MOST_ROWS]
    grouping, deciding = list[str](), list[str]()
    for names, values, ordered in _columns(data, rows):
        found = _deciding(values, np.asarray(ordered), task.codes[rows], repeating)
        for name, by_value, overall in zip(names, *found, strict=True):
            if by_value or (overall and ordered):
                (grouping if by_value else deciding).append(name)
    times = dict(_times(data, rows)) if data.time is None else {}
    runs = [n for n, own in times.items() if n not in grouping and _in_runs(own, task.codes[rows])]
    deciding = [name for name in deciding if name not in runs]
    return [*_grouping_note(data, grouping), *_deciding_note(deciding), *_time_note(data, runs)]


def _grouping_note(data: Dataset, names: list[str]) -> Iterator[str]:
    if not names:
        return
    first, others = names[0], listing(map(quote, names[1:]), 5)
    note = (
        f"{quote(first)} has many values, and all but decides the label"
        f"{f' (so for {others})' * bool(others)}. If rows that share a value belong together, as "
        f"one patient's do, the scores are too good: give --group {quote(first)}"
    )
    if data.left_out.get(first) == "dates":
        note += f" or --time {quote(first)}"
    yield note + ". If it gives the label away, --drop it" * (first not in data.left_out)


def _deciding_note(names: list[str]) -> Iterator[str]:
    if names:
        subject = f"{'each of ' * (len(names) > 1)}{listing(map(quote, names), 5)}"
        yield (
            f"{subject} alone all but decides the label. If it numbers the rows, or is not known "
            "when a prediction is needed, the scores are too good: --drop it"
        )


def _time_note(data: Dataset, names: list[str]) -> Iterator[str]:
    if not names:
        return
    first, features = quote(names[0]), [name for name in names if name not in data.left_out]
    note = (
        f"in the order of {first}, the label seldom changes. If rows that are near in time "
        f"resemble each other, the scores are too good: give --time {first}"
    )
    listed = listing(map(quote, features), 5)
    yield note + f". If {listed} numbers the rows or gives the label away, --drop it" * bool(listed)


def _fingerprints(X: Any) -> Array:
    """Return a number for each row, which only its copies share."""
    if sparse.issparse(X):
        cells = _mixed(
            X.data.astype(np.float64).view(np.uint64) ^ _mixed(X.indices.astype(np.uint64))
        )
        sums = np.append(np.uint64(0), np.cumsum(cells * (X.data != 0)))
        return np.diff(sums[X.indptr])
    import pandas as pd

    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(X), index=False))


def _mixed(bits: Array) -> Array:
    """Spread each bit over the whole word, so that sums of different words differ."""
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return bits


def copy_notes(task: ComparisonTask, plan: CVPlan) -> list[str]:
    """Say so if many held-out rows, with their labels, also occur in their split's training."""
    kinds = np.unique(_fingerprints(task.X) + task.codes.astype(np.uint64), return_inverse=True)[1]
    totals, copies = np.bincount(kinds), 0
    for train, tests in plan.folds:
        if len(tests) == 1:
            copies += int(np.isin(kinds[tests[0]], kinds[train]).sum())
        for test in tests if len(tests) > 1 else ():
            own, counts = np.unique(kinds[test], return_counts=True)
            copies += counts[counts < totals[own]].sum()
    if copies < max(_FEWEST_COPIES, _MANY_COPIES * (n_rows := sum(map(len, plan.tests)))):
        return []
    return [
        f"{copies / n_rows:.0%} of the held-out rows also occur in training, which flatters knn "
        "most. Unless new rows will repeat these as often, remove the copies, or name a column "
        "that they share with --group"
    ]
