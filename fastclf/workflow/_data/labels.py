"""Turn a target column into classes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.classifier import group_name, regroup
from fastclf._tables.messages import counted, listing, quote
from fastclf._tables.spelling import as_text, find, label_key

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable

_ALWAYS_CLASSES = 20  # So few different values are classes, if they repeat at all.
_MOST_NUMBERED = 200  # More whole numbers are likelier to measure something, however they repeat.
_FEW_ROWS = 5  # With fewer, one of the five default folds lacks the class.
_IMBALANCE = 3  # From here on, a guess between two classes is right three times in four.
_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.0+|,00?|\.\d+e\+\d+)?", re.IGNORECASE)


class LabelColumn(NamedTuple):
    """A column of labels."""

    texts: list[str]  #: With "" for a gap.
    codes: Array  #: Each row's position among them.
    exact: bool = False  #: Whether spelling alone tells them apart.
    strings: bool = False  #: Whether the file stored them as strings.
    notes: Sequence[str] = ()
    booleans: bool = False  #: Whether they are those of a data frame.


def numbered_labels(values: Array) -> LabelColumn:
    """Write numbers as labels, so that 1, +1 and 1.0 are one class. NaN becomes ""."""
    unique, codes = np.unique(values, return_inverse=True)
    return LabelColumn(list(map(as_text, unique.tolist())), codes)


def table_labels(
    table: "DataTable", target: str, spellings: str | None, keep_strings: bool = True
) -> LabelColumn:
    """Read a table's labels, and leave out its rows that have none.

    Unless `keep_strings`, a label that looks like a number or a gap is one, however it is stored.
    """
    from fastclf._tables.reader.categories import read_categories  # It needs Arrow.

    cells, missing = table.cells, table.options.missing
    strings = keep_strings and cells.lengths is None and not cells.typed[table.places[target]]
    if strings and missing is None and cells.names is not None:
        missing = ()  # Parquet has a true null, so there a label such as NA is a class.
    found = read_categories(table.column(target), "class", missing, spellings, True, strings)
    texts, codes = found.texts.to_pylist(), found.codes
    if not (keep_strings or table.wordy[table.places[target]]):  # 1E3 is a number, and no code.
        texts = [re.sub(r"(?<=\d)[eE](?=\d+$)", "e+", text) for text in texts]
    table.notes += found.notes
    if not any(texts):
        raise ValueError(f"{table.name} has no labels in {quote(target)}.")
    if not all(texts):
        labelled = np.array(list(map(bool, texts)))[codes]
        codes, lacking = codes[labelled], table.rows[~labelled] + 1
        table.notes.append(
            f"left out {counted(len(lacking), 'row')} without a label: row "
            f"{listing(map(str, lacking), 5)} (--missing lists what marks a gap)"
        )
        table.keep_rows(table.rows[labelled])
    labels = LabelColumn(texts, codes, found.exact, strings, found.notes)
    if table.declared(target) == "boolean":
        return labels._replace(texts=[text.title() for text in texts], booleans=True)
    # Programs write the class 1 as 1.0 or +1 too. Any other label stays as it is written.
    whole = all(_WHOLE.fullmatch(text) for text in filter(None, texts))
    thousands = table.options.decimal == "," and any("." in text for text in texts)
    alike = found.exact and len(set(map(label_key, texts))) < len(texts)
    if strings or thousands or alike or not whole:
        return labels
    return labels._replace(texts=[label_key(text) for text in texts])


def _refuse_other_targets(where: str, labels: LabelColumn, whole: bool) -> None:
    unique, n_rows = sorted(set(labels.texts) - {""}), len(labels.codes)
    if len(unique) < 2:
        cause = f"{where} has only one class, {quote(unique[0])}"
        way_out = "a classifier needs two or more. Name a column of classes with --target."
        raise ValueError("; ".join([cause, *labels.notes, way_out]))
    numbers = all(re.fullmatch(r"[-+$€£]?\d[\d.,]*(e[-+]\d+)? ?[%$€£]?", text) for text in unique)
    many, rows_each = len(unique) > _ALWAYS_CLASSES, n_rows / len(unique)
    if whole:
        continuous = len(unique) > _MOST_NUMBERED or (many and rows_each < _FEW_ROWS)
    else:
        continuous = numbers and (many or rows_each < _FEW_ROWS)
    if continuous or (many and rows_each < 2) or rows_each == 1 < len(unique) - 2:
        kind = "is continuous" if numbers else "identifies rows"
        raise ValueError(
            f"{where} {kind}: it has {len(unique):,} different values in {n_rows:,} rows, such "
            f"as {quote(unique[len(unique) // 2])}. Name a column of classes with --target."
        )


def as_classes(where: str, labels: LabelColumn) -> tuple[Array, dict[Any, int]]:
    """Return labels as integers if they all are, or else as text, and their `class_counts`."""
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in filter(None, labels.texts))
    _refuse_other_targets(where, labels, whole)
    as_integers = whole and not labels.strings
    classes = np.array([int(text or 0) for text in labels.texts] if as_integers else labels.texts)
    classes = classes == "True" if labels.booleans else classes
    counts = Counter[Any]()  # Counting the codes is far quicker than sorting the labels.
    for label, count in zip(classes.tolist(), np.bincount(labels.codes).tolist(), strict=False):
        counts[label] += count
    return classes.take(labels.codes), dict(sorted((+counts).items()))


def choose_sides(
    y: Array, classes: list[Any], positive: Sequence[Any], negative: Sequence[Any], exact: bool
) -> tuple[Array, list[Any] | None, Any]:
    """Return the labels to learn, those that were grouped, and the positive class if two."""
    if positive and negative:
        raise ValueError("give --positive or --negative, not both: the other side is all the rest.")
    if not (positive or negative):
        return y, None, classes[1] if len(classes) == 2 else None
    places = find(given := positive or negative, classes, label_key)
    if -1 in places:
        unknown = given[places.index(-1)]
        raise ValueError(f"no class is {quote(unknown)}, only {listing(map(quote, classes))}.")
    named = [classes[place] for place in dict.fromkeys(places)]
    if not (others := [label for label in classes if label not in named]):
        raise ValueError("every class is on one side. Leave at least one for the other.")
    if len(classes) == 2:
        return y, None, (named if positive else others)[0]
    return regroup(y, named, exact), named, ("" if positive else "not ") + group_name(named)


def class_counts(y: Array) -> dict[Any, int]:
    """Count the rows of each class."""
    classes, counts = np.unique(y, return_counts=True)
    return dict(zip(classes.tolist(), counts.tolist(), strict=True))


def class_warnings(counts: dict[Any, int]) -> list[str]:
    """Point out imbalance, and classes that are too small to judge."""
    notes, n_rows = [], sum(counts.values())
    if len(counts) > _ALWAYS_CLASSES and isinstance(min(counts), int):
        notes.append(
            f"each of the target's {len(counts)} numbers is taken as a class. If they measure "
            "something, name a column of classes with --target"
        )
    if (largest := max(counts.values())) >= _IMBALANCE * min(counts.values()):
        notes.append(
            f"the classes are imbalanced: the largest has {largest / n_rows:.1%} of the rows, so "
            "accuracy flatters. Look at balanced accuracy, and try --balanced"
        )
    if rare := [f"{quote(c)} ({counted(n, 'row')})" for c, n in counts.items() if n < _FEW_ROWS]:
        notes.append(f"too few rows to learn or score well: {listing(rare, 30)}")
    return notes
