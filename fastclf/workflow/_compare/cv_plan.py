"""Plan which rows tune a model and which rows score it."""

import itertools
import math
import re
import warnings
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted, quote
from fastclf.model_selection import StratifiedKFold

_FEWEST_FOLDS = 5


class CVPlan(NamedTuple):
    """The held-out rows of each split, by outer fold.

    A fold is tuned once, on the rows that none of its splits holds out. Each split trains on all
    the rows that it does not hold out itself. Only leave-p-out has several splits in a fold.
    """

    name: str
    folds: list[list[Array]]
    p: int | None = None  #: Of leave-p-out.
    total: int | None = None  #: How many splits there are, if these are only a sample.

    @property
    def n_splits(self) -> int:
        """How many splits are run."""
        return sum(map(len, self.folds))


def _folds(codes: Array, n_folds: int, seed: int) -> CVPlan:
    if n_folds < 2:
        raise ValueError(f"cross-validation needs 2 folds or more, not {n_folds}.")
    if (largest := np.bincount(codes).max()) < n_folds:
        raise ValueError(
            f"too few rows for {n_folds}-fold cross-validation: the largest class has {largest}. "
            "Use fewer folds, or --cv loo."
        )
    with warnings.catch_warnings(action="ignore"):  # The rare classes have been named already.
        folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(codes, codes))
    return CVPlan(f"{n_folds}-fold cross-validation", [[test] for _, test in folds])


def _draw_folds(n_rows: int, p: int, count: int, seed: int) -> list[list[Array]]:
    """Cut shuffles of the rows into splits, each of which is thus a uniform draw.

    A fold holds out at most a fifth of the rows, or one split, so that most are left to tune on.
    """
    rng, folds = np.random.default_rng(seed), list[list[Array]]()
    per_fold = max(1, math.ceil(n_rows / _FEWEST_FOLDS) // p)
    while count:
        taken = min(count, n_rows // p)
        tests = list(np.sort(rng.permutation(n_rows)[: taken * p].reshape(taken, p)))
        folds += np.array_split(tests, math.ceil(taken / per_fold))  # type: ignore[arg-type]
        count -= taken
    return [list(tests) for tests in folds]


def _leave_out(n_rows: int, p: int, most: int | None, seed: int) -> CVPlan:
    if not 1 <= p <= n_rows - 2:
        raise ValueError(f"cannot leave {p:,} out of {counted(n_rows, 'row')}, and still train.")
    if (most := max(100, 1000 // p) if most is None else most) < 1:
        raise ValueError(f"--splits must be 1 or more, not {most}.")
    name, total = f"leave-{'one' if p == 1 else p}-out", math.comb(n_rows, p)
    if total > most:
        return CVPlan(name, _draw_folds(n_rows, p, most, seed), p, total)
    if p == 1:
        return CVPlan(name, _draw_folds(n_rows, p, total, seed), p)
    return CVPlan(name, [[np.array(c)] for c in itertools.combinations(range(n_rows), p)], p)


def make_cv_plan(cv: int | str, codes: Array, splits: int | None, seed: int) -> CVPlan:
    """Read a number of folds, "loo" or "leave-P-out"."""
    text = re.sub(r"^loo$|^leave-one-out$", "leave-1-out", str(cv).lower())
    if text.isdecimal():
        return _folds(codes, int(text), seed)
    if match := re.fullmatch(r"leave-(\d+)-out", text):
        return _leave_out(len(codes), int(match[1]), splits, seed)
    raise ValueError(f"--cv takes a number of folds, loo or leave-P-out, not {quote(cv)}.")
