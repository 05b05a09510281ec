"""Plan which rows tune a model and which rows score it."""

import itertools
import math
import re
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted, listing, quote
from fastclf.workflow._compare.splitting import RowStructure, group_counts
from fastclf.workflow._data.dataset import Dataset

DEFAULT_FOLDS = 5


class Fold(NamedTuple):
    """Rows to tune on, and the held-out rows of the splits that share that tuning.

    One split trains on the same rows. Only leave-p-out has several in a fold, and each of those
    trains on all the rows that it does not hold out itself.
    """

    train: Array
    tests: list[Array]

    @property
    def n_train(self) -> int:
        """How many rows its first split trains on."""
        return len(self.train) + sum(map(len, self.tests[1:]))


class CVPlan(NamedTuple):
    """The outer folds."""

    name: str
    folds: list[Fold]
    p: int | None = None  #: Of leave-p-out.
    total: int | None = None  #: How many splits there are, if these are only a sample.

    @property
    def tests(self) -> list[Array]:
        """The held-out rows of every split."""
        return [test for fold in self.folds for test in fold.tests]

    @property
    def n_splits(self) -> int:
        """How many splits are run."""
        return len(self.tests)


def check_groups(data: Dataset, structure: RowStructure, classes: list[object]) -> None:
    """Refuse a group that holds a whole class, which no split can both learn and score."""
    if data.groups is None or structure.groups is None:
        return
    counts = group_counts(structure.groups, structure.codes)
    # A class of one row is lost to any split, and has a notice of its own.
    whole = np.flatnonzero((np.bincount(counts.indices) == 1) & (counts.sum(axis=0) > 1))
    if len(whole):
        group = data.groups[np.argmax(structure.codes == whole[0])]
        others = listing((quote(classes[code]) for code in whole[1:]), 5)
        raise ValueError(
            f"the group {quote(group)} of {quote(data.group)} holds the whole class "
            f"{quote(classes[whole[0]])}{f' (as one group does {others})' * bool(others)}, so no "
            "split can both learn and score it. Join it to others with --positive or --negative, "
            "or remove its rows."
        )


def check_held_out(plan: CVPlan, structure: RowStructure, metric: str) -> None:
    """Refuse splits by group or by time whose held-out rows cannot rank the models."""
    if structure.groups is None and structure.times is None:
        return
    held_out = [structure.codes[np.concatenate(fold.tests)] for fold in plan.folds]
    if not np.ptp(np.concatenate(held_out)):
        raise ValueError(
            "all the rows that --time lets a split hold out have one class: the others occur only "
            "at the start, so no model can be scored on them."
        )
    if metric == "auc" and not any(map(np.ptp, held_out)):
        raise ValueError(
            "no split holds out rows of two classes, so there is no AUC. Use fewer folds, or "
            "another --metric."
        )


def time_notes(plan: CVPlan, structure: RowStructure, classes: list[object]) -> list[str]:
    """Name the classes that come too early to be scored, or too late to be learnt."""
    if structure.times is None:
        return []
    reasons = {
        "occur only at the start, so no split scores them": plan.tests,
        "occur only at the end, so no split learns them": [fold.train for fold in plan.folds],
    }
    notes = []
    for reason, rows in reasons.items():
        if len(absent := np.setdiff1d(structure.codes, structure.codes[np.concatenate(rows)])):
            notes.append(f"some classes {reason}: {listing(quote(classes[c]) for c in absent)}")
    return notes


def _too_few(structure: RowStructure, n_folds: int) -> str:
    if structure.groups is not None and (count := structure.groups.max() + 1) < n_folds:
        return (
            f"fewer groups than folds: --group has {counted(count, 'group')}, for {n_folds} folds"
        )
    if structure.times is not None:
        found = counted(structure.times.max() + 1, "different time")
        return f"too few times: --time has {found}, and {n_folds} folds need {n_folds + 1}"
    largest = f"the largest class has {structure.most_folds}"
    return f"too few rows for {n_folds}-fold cross-validation: {largest}"


def check_folds(structure: RowStructure, n_folds: int, way_out: str = "") -> None:
    """Name what the rows lack for so many folds."""
    if structure.most_folds < n_folds:
        raise ValueError(f"{_too_few(structure, n_folds)}. {way_out}".strip())


def _folds(structure: RowStructure, n_folds: int, seed: int) -> CVPlan:
    if n_folds < 2:
        raise ValueError(f"cross-validation needs 2 folds or more, not {n_folds}.")
    way_outs = [f"--cv {structure.most_folds}"] * (structure.most_folds > 1)
    way_outs += ["--cv loo"] * (structure.groups is None and structure.times is None)
    check_folds(structure, n_folds, f"Use {' or '.join(way_outs)}." * bool(way_outs))
    if not (splits := structure.folds(n_folds, seed)):
        raise ValueError("no split keeps the groups whole and trains on the past. Give only one.")
    rules = ["by group"] * (structure.groups is not None)
    rules += ["forward in time"] * (structure.times is not None)
    name = f"{len(splits)}-fold cross-validation {' and '.join(rules)}".strip()
    return CVPlan(name, [Fold(train, [test]) for train, test in splits])


def _draw_folds(n_rows: int, p: int, count: int, seed: int) -> list[list[Array]]:
    """Cut shuffles of the rows into splits, each of which is thus a uniform draw.

    A fold holds out at most a fifth of the rows, or one split, so that most are left to tune on.
    """
    rng, folds = np.random.default_rng(seed), list[list[Array]]()
    per_fold = max(1, math.ceil(n_rows / DEFAULT_FOLDS) // p)
    while count:
        taken = min(count, n_rows // p)
        tests = list(np.sort(rng.permutation(n_rows)[: taken * p].reshape(taken, p)))
        folds += np.array_split(tests, math.ceil(taken / per_fold))  # type: ignore[arg-type]
        count -= taken
    return [list(tests) for tests in folds]


def _leave_out(structure: RowStructure, p: int, most: int | None, seed: int) -> CVPlan:
    """Leave out p rows, or p whole groups."""
    if structure.times is not None:
        raise ValueError("leave-p-out would train on the future. With --time, --cv is a number.")
    rows, groups = np.arange(len(structure.codes)), structure.groups
    count, noun = (len(rows), "row") if groups is None else (int(groups.max()) + 1, "group")
    if not 1 <= p <= count - 2:
        raise ValueError(f"cannot leave {p:,} out of {counted(count, noun)}, and still train.")
    if (most := max(100, 1000 // p) if most is None else most) < 1:
        raise ValueError(f"--splits must be 1 or more, not {most}.")
    name, total = f"leave-{'one' if p == 1 else p}-out", math.comb(count, p)
    if total > most or p == 1:
        drawn = _draw_folds(count, p, min(total, most), seed)
    else:
        drawn = [[np.array(c)] for c in itertools.combinations(range(count), p)]
    if groups is not None:
        name += " by group"
        drawn = [[rows[np.isin(groups, test)] for test in tests] for tests in drawn]
    folds = [Fold(np.delete(rows, np.concatenate(tests)), tests) for tests in drawn]
    return CVPlan(name, folds, p, total if total > most else None)


def make_cv_plan(cv: int | str, structure: RowStructure, splits: int | None, seed: int) -> CVPlan:
    """Read a number of folds, "loo" or "leave-P-out"."""
    text = re.sub(r"^loo$|^leave-one-out$", "leave-1-out", str(cv).lower())
    if text.isdecimal():
        return _folds(structure, int(text), seed)
    if match := re.fullmatch(r"leave-(\d+)-out", text):
        return _leave_out(structure, int(match[1]), splits, seed)
    raise ValueError(f"--cv takes a number of folds, loo or leave-P-out, not {quote(cv)}.")
