"""A splitter's splits, numbered, in a form that is small to keep and to send."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import LeaveOneOut, LeavePOut, StratifiedKFold
from sklearn.utils import check_random_state

from fastclf._core.arrays import Array, frozen
from fastclf._core.combinations import combinations
from fastclf._core.protocols.splits import Splits

MAX_SPLITS = 1_000_000
MAX_DIGITS = 30
#: How many row numbers one list of fits may hold, where each split needs its own: 64 MB.
INDICES_AT_ONCE = 1 << 23
_DRAWS_PER_SEED = 64
_SAMPLE = (
    "fastclf.model_selection.evaluate with n_samples=1000, say, to draw that many splits at random"
)
# Only leave-p-out can be sampled without listing its splits first.
_SHUFFLE = "a splitter that draws some at random, such as ShuffleSplit or GroupShuffleSplit"


def join_splits(parts: Sequence[Splits]) -> Splits:
    """Lay batches of splits end to end. Either all of them have permutations, or none."""
    trains = None
    if any(part.trains is not None for part in parts):
        trains = [part.train(s) for part in parts for s in range(len(part))]
    test = frozen(np.concatenate([part.test for part in parts]), np.intp)
    starts = frozen(np.concatenate([[0], *(part.sizes for part in parts)]).cumsum(), np.intp)
    permutations = [order for part in parts for order in part.permutations or ()]
    return Splits(parts[0].n_rows, test, starts, trains, permutations or None)


def _pack_table(n_rows: int, table: Array) -> Splits:
    starts = np.arange(0, table.size + 1, table.shape[1])
    return Splits(n_rows, frozen(table.ravel(), np.intp), frozen(starts, np.intp))


@dataclasses.dataclass(frozen=True)
class ListedSplits:
    """Splits that a splitter yielded one by one."""

    splits: Splits

    @property
    def count(self) -> int:
        return len(self.splits)

    @property
    def width(self) -> int:
        """The most rows that a split holds out."""
        return int(self.splits.sizes.max())

    def take(self, ids: Array) -> Splits:
        """Return the splits with these ascending numbers."""
        return self.splits.take(ids)


@dataclasses.dataclass(frozen=True)
class LeavePOutSplits:
    """Every way to hold out `width` rows."""

    n_rows: int
    width: int

    @property
    def count(self) -> int:
        return math.comb(self.n_rows, self.width)

    def take(self, ids: Array) -> Splits:
        """Return the splits with these ascending numbers."""
        table = combinations(self.n_rows, self.width, int(ids[0]), int(ids[-1]) + 1)
        return _pack_table(self.n_rows, table if len(table) == len(ids) else table[ids - ids[0]])


@dataclasses.dataclass(frozen=True)
class SampledSplits:
    """Independent draws of `width` rows. A draw depends only on the seed and on its number."""

    n_rows: int
    width: int
    count: int
    seed: int

    def take(self, ids: Array) -> Splits:
        """Return the splits with these ascending numbers."""
        blocks, places = np.unique(ids // _DRAWS_PER_SEED, return_inverse=True)
        table = np.concatenate([self._draw(int(block)) for block in blocks])
        return _pack_table(self.n_rows, table[places * _DRAWS_PER_SEED + ids % _DRAWS_PER_SEED])

    def _draw(self, block: int) -> Array:
        choose = np.random.default_rng([self.seed, block]).choice
        draws = [choose(self.n_rows, self.width, replace=False) for _ in range(_DRAWS_PER_SEED)]
        return np.sort(draws)


CvSplits: TypeAlias = ListedSplits | LeavePOutSplits | SampledSplits


def sample(
    cv_splits: ListedSplits | LeavePOutSplits, count: int, seed: int
) -> ListedSplits | SampledSplits:
    """Draw some of the splits, with replacement."""
    if isinstance(cv_splits, LeavePOutSplits):
        return SampledSplits(cv_splits.n_rows, cv_splits.width, count, seed)
    ids = np.random.default_rng(seed).integers(cv_splits.count, size=count)
    return ListedSplits(cv_splits.splits.take(ids))


def count_text(count: int | Decimal) -> str:
    """Write a count in full, or in scientific notation if it is too long to read."""
    return f"{count:,}" if count < 10**MAX_DIGITS else f"{Decimal(count):.5e}"


def _refuse(count: str, max_splits: int, way_out: str = _SAMPLE) -> ValueError:
    return ValueError(
        f"cv has {count} splits, which is past max_splits={max_splits:,}. Use {way_out}, or raise "
        "max_splits."
    )


def check_count(cv_splits: ListedSplits | LeavePOutSplits, max_splits: int) -> None:
    """Refuse too many splits."""
    if isinstance(cv_splits, LeavePOutSplits):
        n, p = cv_splits.n_rows, cv_splits.width
        digits = (math.lgamma(n + 1) - math.lgamma(p + 1) - math.lgamma(n - p + 1)) / math.log(10)
        if digits > 10_000:  # The exact count alone would take seconds.
            raise _refuse(f"about {10 ** (digits % 1):.2f}e+{int(digits)}", max_splits)
    if cv_splits.count > max_splits:
        raise _refuse(count_text(cv_splits.count), max_splits)


def _leave_p_out(p: Any, n_rows: int) -> LeavePOutSplits:
    if not isinstance(p, numbers.Integral) or not 1 <= int(p) < n_rows:
        raise ValueError(
            f"Cannot leave p={p!r} out of {n_rows} rows: p must be a whole number from 1 to "
            f"n - 1 = {n_rows - 1}."
        )
    return LeavePOutSplits(n_rows, int(p))


def _positions(indices: Any, rows: Array) -> Array:
    """Turn a mask, or indices that may be negative, into row numbers."""
    indices = np.asarray(indices)
    if indices.ndim != 1:
        raise ValueError(f"cv gave indices of shape {indices.shape}; they must be 1-dimensional.")
    try:
        return frozen(rows[indices] if indices.size else rows[:0], np.intp)
    except IndexError as error:
        raise ValueError(f"cv gave indices that do not suit {len(rows)} rows: {error}") from None


def _complement(test: Array, rows: Array) -> Array:
    return frozen(np.delete(rows, test), np.intp)


def _list(pairs: Iterable[Any], n_rows: int, max_splits: int) -> ListedSplits:
    """Read the splits. Training rows are kept only if they are not simply all the others."""
    rows, tests, unusual = np.arange(n_rows), [], {}
    for number, pair in enumerate(pairs):
        if number == max_splits:
            raise _refuse(f"more than {max_splits:,}", max_splits, _SHUFFLE)
        train, test = (_positions(indices, rows) for indices in pair)
        tests.append(test)
        if len(train) + len(test) != n_rows or not np.array_equal(train, _complement(test, rows)):
            unusual[number] = train
    if not tests:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    if not unusual:
        return ListedSplits(Splits.of(n_rows, tests))
    trains = [unusual[i] if i in unusual else _complement(t, rows) for i, t in enumerate(tests)]
    return ListedSplits(Splits.of(n_rows, tests, trains))


def stratified_folds(cv: StratifiedKFold, codes: Array) -> ListedSplits | None:
    """Make the splitter's own folds, without its checks of `y`, which outlast several small fits.

    The classes take turns in their order of appearance. Their places are dealt round the folds,
    and then filled in the order of the rows. A class with too few rows gives None.
    """
    if (counts := np.bincount(codes)).min() < cv.n_splits:
        return None
    members = np.split(codes.argsort(kind="stable"), counts.cumsum()[:-1])
    folds, dealt, random = np.empty(len(codes), np.intp), 0, check_random_state(cv.random_state)
    for rows in sorted(members, key=lambda rows: rows[0]):
        places = np.sort(np.arange(dealt, dealt + len(rows)) % cv.n_splits)
        folds[rows], dealt = random.permutation(places) if cv.shuffle else places, dealt + len(rows)
    test, starts = folds.argsort(kind="stable"), np.append(0, np.bincount(folds).cumsum())
    return ListedSplits(Splits(len(codes), frozen(test, np.intp), frozen(starts, np.intp)))


def read_splitter(
    cv: Any, X: Any, y: Any, n_rows: int, params: dict[str, Any], max_splits: int
) -> ListedSplits | LeavePOutSplits:
    """Read a splitter or an iterable of splits. Leave-p-out is neither listed nor counted."""
    if type(cv) in (LeaveOneOut, LeavePOut):
        return _leave_p_out(getattr(cv, "p", 1), n_rows)
    if not hasattr(cv, "split"):
        return _list(cv, n_rows, max_splits)
    if hasattr(cv, "get_n_splits") and (count := cv.get_n_splits(X, y, **params)) > max_splits:
        raise _refuse(count_text(int(count)), max_splits, _SHUFFLE)
    return _list(cv.split(X, y, **params), n_rows, max_splits)
