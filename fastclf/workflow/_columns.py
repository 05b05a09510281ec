"""Decide what each column of a table is good for."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf.io._table_text import fold, listing

NUMERIC, CATEGORICAL = "numeric", "categorical"
_MANY = 20  # Fewer rows or values than this prove little about a column.
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|idx|key|uuid|no|nr|number|#)\.?$|^id[\W_]|^(row|unnamed.*)$)"
    r"|[a-z](I[dD]|No|Number)$"
)
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?"  # 2024-05-31
    r"|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{2,4}\b"  # 31/05/24, 31 May 2024
    r"|([a-z]{3,9},? )?[a-z]{3,9}\.? \d\d?(st|nd|rd|th)?,? \d{4}\b",  # Friday, May 31, 2024
    re.IGNORECASE,
)


def _is_numeric(values: Array, words: Array, texts: Array) -> bool:
    """Say whether a column with some words in it is meant to hold numbers."""
    numbers = values[~np.isnan(values)]
    if len(numbers) <= words.sum():
        return False
    few_words = words.sum() <= max(1, len(numbers) / 9)
    one_mark = len(set(texts[words])) <= 3 and len(np.unique(numbers)) > 10
    return bool(few_words or one_mark)


def _number_role(name: str, values: Array) -> str:
    filled = values[~np.isnan(values)]
    if len(filled) == 0:
        return "empty"
    if filled.min() == filled.max():  # With gaps, it is a box that some rows tick.
        return "constant" if len(filled) == len(values) else CATEGORICAL
    if not np.isfinite(filled).all() or (filled != filled.round()).any():
        return NUMERIC
    # Row numbers give away the labels of a sorted file, even once it is shuffled or thinned.
    n_different = len(np.unique(filled))
    counts_rows = _MANY <= n_different == len(filled) > np.ptp(filled) / 1.25
    named = _ID_NAME.search(name) and n_different > 0.9 * len(filled)
    return "identifier" if counts_rows or named else NUMERIC


def _text_role(texts: Array) -> str:
    filled = texts[texts != ""]
    unique = set(filled)
    if len(set(texts)) == 1:
        return "constant"
    if all(_DATE.match(text) for text in unique):
        return "dates"
    wordy = np.mean([text.count(" ") for text in unique]) >= 2
    if len(unique) > max(_MANY, len(filled) / 2) or len(unique) > max(4, 0.9 * len(filled)):
        return "free text" if wordy else "identifier"
    return CATEGORICAL


def role_of(table: Any, name: str, rows: Array) -> str:
    """Return NUMERIC, CATEGORICAL, or the reason to leave a column out."""
    values, words = (part[rows] for part in table.survey(name))
    if not words.any():
        return _number_role(name, values)
    texts = table.texts(name)[0][rows]
    return NUMERIC if _is_numeric(values, words, texts) else _text_role(texts)


def doubt_about(table: Any, name: str) -> str | None:
    """Point out a column of categories that is mostly numbers, since it may be a dirty one."""
    values, words = table.survey(name)
    if not 0 < words.sum() < np.isfinite(values).sum():
        return None
    return (
        f"{table.where(name, int(words.argmax()))} is not a number, so the column is used as "
        "categories, though most of it is numbers"
    )


def make_frame(
    table: Any, numeric: dict[str, str], categorical: dict[str, str], notes: list[str]
) -> Any:
    """Build a data frame. Each dict maps the frame's names to the table's."""
    import pandas as pd

    columns: dict[str, Any] = {name: table.numbers(own) for name, own in numeric.items()}
    gaps = {name: int(np.isnan(values).sum()) for name, values in columns.items()}
    for name, own in categorical.items():
        texts, joined = table.texts(own)
        if joined:
            notes.append(f"spellings read as one category of {name}: {listing(joined)}")
        columns[name], gaps[name] = pd.Categorical(texts), int((texts == "").sum())
    if found := [f"{name} ({count:,})" for name, count in gaps.items() if count]:
        notes.append(f"gaps to fill from the training rows: {listing(found)}")
    return pd.DataFrame(columns, index=pd.Index(table.row_numbers, name="row"))


def new_categories(frame: Any, name: str, known: Sequence[str]) -> list[str]:
    """List the values of a column that are not among these folded categories."""
    keys = {"", *known}
    return [text for text in frame[name].unique() if fold(text) not in keys]
