"""Decide what each column of a table is good for."""

import functools
import re
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted, listing

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable

NUMERIC, CATEGORICAL, TEXT = "numeric", "categorical", "text"
_MANY = 20  # Fewer rows or values than this prove little about a column.
_SAMPLE = 200  # Texts that stand for a column, since Python has to look at each.
_LONG = 5000  # Rows.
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


def _is_numeric(values: Array, word_codes: Array) -> bool:
    """Say whether a column of numbers and fewer words is meant to hold numbers."""
    numbers = values[~np.isnan(values)]
    # Words are slips if they are a tenth of the cells, or marks if a few stand among many values.
    few_words = len(word_codes) <= max(1, len(numbers) / 9)
    return few_words or (len(np.unique(word_codes)) <= 3 and len(np.unique(numbers)) > 10)


def _number_role(name: str, values: Array, n_filled: int, span: float) -> str:
    if n_filled == 0:
        return "empty"
    if span == 0:  # With gaps, it is a box that some rows tick.
        return "constant" if n_filled == len(values) else CATEGORICAL
    # Row numbers give away the labels of a sorted file, even once it is shuffled or thinned.
    dense = n_filled >= _MANY and n_filled - 1 <= span < 1.25 * n_filled
    named = _ID_NAME.search(name)
    if not (dense or named) or not np.isfinite(span) or (values % 1 > 0).any():
        return NUMERIC
    n_different = len(np.unique(values[~np.isnan(values)]))
    unique = (dense and n_different == n_filled) or (named and n_different > 0.9 * n_filled)
    return "identifier" if unique else NUMERIC


def _sample(texts: Any) -> list[str]:
    first = texts[:_SAMPLE] if len(texts) > _SAMPLE else texts
    return list(filter(None, first.to_pylist()))


def _are_dates(sample: list[str]) -> bool:
    return all(_DATE.match(text) for text in sample)


def _unrepeated_role(sample: list[str]) -> str:
    if _are_dates(sample):
        return "dates"
    return "free text" if np.mean([text.count(" ") for text in sample]) >= 2 else "identifier"


def _text_role(texts: Any, n_filled: int, has_gaps: bool) -> str:
    if len(texts) == 1:
        return "constant"
    sample, n_different = _sample(texts), len(texts) - has_gaps
    # A category must repeat to be learnt from. In a short table, half may differ by chance.
    if n_different > max(_MANY, n_filled / 2) or n_different > max(4, 0.9 * n_filled):
        return _unrepeated_role(sample)
    return "dates" if _are_dates(sample) else CATEGORICAL


def _role_from_a_sample(table: "DataTable", name: str) -> str | None:
    """Tell a long column whose texts mostly differ, without the time and memory to compare all.

    If at most half of n texts differed, 20 sqrt(n) of them would repeat 200 times or more on
    average. The chance of under 100 is less than 1e-13.
    """
    if len(table.rows) < _LONG:
        return None
    place = table.places[name]
    if len(table.cells.column(place, table.rows[:_SAMPLE]).unique()) < _MANY:
        return None  # Most likely categories, which have to be read in full anyway.
    count = np.count_nonzero(filled := table.filled(name))
    if count < _LONG or table.n_numbers[place] > count / 2:
        return None
    drawn = np.random.default_rng(0).choice(count, int(20 * count**0.5), replace=False)
    drawn = np.sort(drawn if filled.all() else np.flatnonzero(filled)[drawn])
    texts = table.cells.column(place, table.rows[drawn]).unique()
    if len(drawn) - len(texts) >= 100:
        return None
    return _unrepeated_role([text.strip() for text in texts[:_SAMPLE].to_pylist()])


def _wordy_role(table: "DataTable", name: str, found: Any, n_numbers: int) -> str:
    mostly_numbers = n_numbers and n_numbers > np.count_nonzero(words := table.words(name))
    if mostly_numbers and _is_numeric(table.values[table.places[name]], found.codes[words]):
        return NUMERIC
    role = _text_role(found.texts, len(table.rows) - found.n_gaps, found.n_gaps > 0)
    if role == "constant":
        table.notes += found.notes
    if role == CATEGORICAL and mostly_numbers:
        table.notes.append(
            f"{table.where(name, words)} is not a number, so the column is used as categories, "
            "though most of it is numbers (--numeric and --missing override that)"
        )
    return role


def choose_roles(
    table: "DataTable", given: dict[str, str]
) -> tuple[dict[str, str], dict[str, Any]]:
    """Give each column NUMERIC, CATEGORICAL, or the reason to leave it out, unless it is `given`.

    The categories that had to be read for that come back too.
    """
    with np.errstate(all="ignore"):
        spans = (table.highs - table.lows).tolist()
    filled, wordy = table.n_numbers.tolist(), table.wordy
    roles, categories = {}, {}
    for name, i in table.places.items():
        declared = table.declared(name)
        role = given.get(name, "dates" if declared == "date" else None)
        if not (role or declared or wordy[i]):
            role = _number_role(name, table.values[i], filled[i], spans[i])
        role = role or _role_from_a_sample(table, name)
        if role in (None, CATEGORICAL):
            found = table.categories(name, table.options.spellings)
            if (
                role := role or _wordy_role(table, name, found, 0 if declared else filled[i])
            ) == CATEGORICAL:
                categories[name] = found
        roles[name] = str(role)
    return roles, categories


def reads_as_free_text(texts: Any) -> bool:
    """Say whether the first of these texts, in an Arrow array, are of several words."""
    return _unrepeated_role(_sample(texts)) == "free text"


def without_gaps(X: Any, table: "DataTable") -> Any:
    """Put 0 in the gaps of a CSR matrix, and say so in the table's notes."""
    if count := int((gaps := np.isnan(X.data)).sum()):
        table.notes.append(f"took {counted(count, 'gap')} among sparse features as 0")
        X.data[gaps] = 0
    X.eliminate_zeros()
    return X


def make_frame(
    table: "DataTable",
    names: list[str],
    numbers: Array,
    categories: dict[str, Any],
    texts: dict[str, Any],
) -> Any:
    """Build a data frame from a row of numbers for each name, `CategoryColumn` and Arrow's text."""
    import pandas as pd

    gaps, columns = dict(zip(names, np.isnan(numbers).sum(1, np.int32).tolist(), strict=True)), {}
    dtype = functools.cache(pd.CategoricalDtype)  # Slow to make, and wide tables repeat them.
    spellings = [note for found in categories.values() for note in found.notes]
    table.notes += spellings[:_MANY]
    if more := len(spellings[_MANY:]):
        table.notes.append(f"spellings vary in {counted(more, 'more column')} (see --spellings)")
    for name, found in categories.items():
        if len(found.texts) <= _MANY:
            own = dtype(tuple(found.texts.to_pylist()))
        else:
            own = pd.CategoricalDtype(found.texts.to_pandas())
        columns[name] = pd.Categorical.from_codes(found.codes, dtype=own, validate=False)
        gaps[name] = found.n_gaps
    columns |= {name: cells.to_pandas().array for name, cells in texts.items()}
    if counts := [f"{name} ({count:,})" for name, count in gaps.items() if count]:
        table.notes.append(
            f"gaps to fill from the training rows: {listing(counts)} (--missing lists their marks)"
        )
    index = pd.Index(table.rows + 1, name="row", copy=False)
    frame = pd.DataFrame(numbers.T, index, names, copy=False)
    rest = pd.DataFrame(columns, index, copy=False)
    return pd.concat([frame, rest], axis=1) if names and columns else frame if names else rest


def checksums(texts: Iterable[str]) -> Array:
    """Let a model know a text again without holding it."""
    return np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)
