"""Turn a target column into classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf.io._table_text import counted, fold, listing, quote

_ALWAYS_CLASSES = 20  # So few different values are classes, if they repeat at all.
_MOST_NUMBERED = 200
_FEW_ROWS = 5
_IMBALANCE = 3


def label_texts(values: Array) -> Array:
    """Write numbers as labels, so that 1, +1 and 1.0 are one class. NaN becomes ""."""
    unique, codes = np.unique(values, return_inverse=True)
    return np.array([fold(value) for value in unique.tolist()], object)[codes]


def table_labels(table: Any, target: str, notes: list[str]) -> Array:
    """Return each row's label as text, or "" if it has none."""
    texts, joined = table.texts(target)
    if joined:
        notes.append(f"spellings read as one class: {listing(joined)}")
    values, words = table.survey(target)
    decorated = any(re.search(r"^0\d|[^\d.,e+-]|\d{16}", text.lower()) for text in set(texts))
    if words.any() or decorated or (np.isnan(values) & (texts != "")).any():
        return np.asarray(texts)
    return label_texts(table.numbers(target))


def labelled_rows(table: Any, texts: Array, notes: list[str]) -> Array:
    """Find the rows that have a label, and report the others."""
    if len(lacking := table.row_numbers[texts == ""]):
        where = listing(map(str, lacking), 5)
        notes.append(f"left out {counted(len(lacking), 'row')} without a label: row {where}")
    return np.flatnonzero(texts != "")


def as_classes(where: str, texts: Array) -> Array:
    """Return labels as integers if they all are, or else as text. Refuse what is no class."""
    unique = sorted(set(texts))
    if len(unique) < 2:
        found = f"only one class, {quote(unique[0])}" if unique else "no labels"
        raise ValueError(f"{where} has {found}; a classifier needs two classes or more.")
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in unique)
    numbers = all(re.fullmatch(r"[-+$€£]?\d[\d.,]*(e[-+]\d+)? ?[%$€£]?", text) for text in unique)
    many, rows_each = len(unique) > _ALWAYS_CLASSES, len(texts) / len(unique)
    if whole:
        continuous = len(unique) > _MOST_NUMBERED or (many and rows_each < _FEW_ROWS)
    else:
        continuous = numbers and (many or rows_each < _FEW_ROWS)
    if continuous or (many and rows_each < 2) or rows_each == 1 < len(unique) - 2:
        kind = "is continuous" if numbers else "identifies rows"
        raise ValueError(
            f"{where} {kind}: it has {len(unique):,} different values in {len(texts):,} rows, such "
            f"as {quote(unique[len(unique) // 2])}. Name a column of classes with --target."
        )
    return texts.astype(str).astype(np.int64) if whole else texts.astype(str)


def group_name(grouped: Sequence[Any]) -> str:
    """Name the class that these labels make together."""
    return " or ".join(map(str, grouped))


def regroup(labels: Array, grouped: Sequence[Any]) -> Array:
    """Reduce labels to two classes: those in the group, and all others."""
    keys, name = set(map(fold, grouped)), group_name(grouped)
    unique, codes = np.unique(labels, return_inverse=True)
    return np.array([name if fold(x) in keys else f"not {name}" for x in unique.tolist()])[codes]


def choose_sides(
    y: Array, positive: Sequence[Any], negative: Sequence[Any]
) -> tuple[Array, list[Any] | None, Any]:
    """Return the labels to learn, those that were grouped, and the positive class if two."""
    classes = np.unique(y).tolist()
    if positive and negative:
        raise ValueError("give --positive or --negative, not both: the other side is all the rest.")
    if not (positive or negative):
        return y, None, classes[1] if len(classes) == 2 else None
    by_key = {fold(label): label for label in classes}
    keys = {fold(re.sub(r"^\+(?=\d)", "", str(label))): label for label in positive or negative}
    if unknown := [label for key, label in keys.items() if key not in by_key]:
        raise ValueError(f"no class is {quote(unknown[0])}, only {listing(map(quote, classes))}.")
    named = [by_key[key] for key in keys]
    if not (others := [label for label in classes if label not in named]):
        raise ValueError("every class is on one side. Leave at least one for the other.")
    if len(classes) == 2:
        return y, None, (named if positive else others)[0]
    return regroup(y, named), named, ("" if positive else "not ") + group_name(named)


def like_classes(texts: Array, classes: Array, grouped: Any, notes: list[str]) -> Array:
    """Spell another file's labels as training did. A new label stays as it is, and is named."""
    if grouped:
        return regroup(texts, grouped)
    known = {fold(label): label for label in classes.tolist()}
    unique, codes = np.unique(texts, return_inverse=True)
    new = [text for text in unique if fold(text) not in known]
    if len(new) == len(unique):
        raise ValueError(
            f"no label of the file ({listing(map(quote, new), 3)}) is a class of the model "
            f"({listing(map(quote, classes), 3)})."
        )
    if new:
        notes.append(f"labels that training lacked count as errors: {listing(map(quote, new))}")
    return np.array([known.get(fold(text), text) for text in unique], object)[codes]


def class_counts(y: Array) -> dict[Any, int]:
    """Count the rows of each class."""
    classes, counts = np.unique(y, return_counts=True)
    return dict(zip(classes.tolist(), counts.tolist(), strict=True))


def class_warnings(y: Array) -> list[str]:
    """Point out imbalance, and classes that are too small to judge."""
    counts, notes = class_counts(y), []
    if len(counts) > _ALWAYS_CLASSES and y.dtype.kind == "i":
        notes.append(
            f"each of the target's {len(counts)} numbers is taken as a class. If they measure "
            "something, name a column of classes with --target"
        )
    if (largest := max(counts.values())) >= _IMBALANCE * min(counts.values()):
        notes.append(
            f"the classes are imbalanced: the largest has {largest / len(y):.1%} of the rows, so "
            "accuracy flatters. Look at balanced accuracy, and try --balanced"
        )
    if rare := [f"{quote(c)} ({counted(n, 'row')})" for c, n in counts.items() if n < _FEW_ROWS]:
        notes.append(f"too few rows to learn or score well: {listing(rare, 30)}")
    return notes
