"""Read the columns that say which rows belong together, and which came first."""

import contextlib
import itertools
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.messages import quote
from fastclf._tables.spelling import fold

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable

_ORDERS = ["dmY", "mdY", "dmy", "mdy", "ymd", "Ymd", "dbY", "dby", "dBY", "bdY", "BdY", "bY", "BY"]
_DATES = [
    *(mark.join(f"%{field}" for field in order) for order in _ORDERS for mark in "/.- "),
    "%b %d, %Y",
    "%B %d, %Y",
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def _refuse_gaps(table: "DataTable", name: str, gaps: Array, noun: str) -> None:
    if gaps.any():
        raise ValueError(
            f"{table.where(name, gaps)} is a gap, and every row needs its {noun}. Fill it in or "
            "remove the row (--missing lists what marks a gap)."
        )


def _texts(table: "DataTable", name: str, noun: str) -> tuple[list[str], Array]:
    """Return a column's different texts, and each row's position among them."""
    from fastclf._tables.reader.categories import read_categories  # It needs Arrow.

    found = read_categories(table.column(name), noun, table.options.missing, "keep", False, False)
    texts = [fold(text, table.options.missing, exact=True) for text in found.texts.to_pylist()]
    _refuse_gaps(table, name, np.array([not text for text in texts])[found.codes], noun)
    return texts, found.codes


def read_groups(table: "DataTable", name: str) -> Array:
    """Return each row's group, as text.

    Case is ignored unless spellings are kept: joining two groups is safe, and parting one is not.
    """
    texts, codes = _texts(table, name, "group")
    if table.options.spellings != "keep":
        texts = [fold(text, missing=()) for text in texts]
    return np.array(texts, object)[codes]


def _forms_of(text: str) -> list[str]:
    forms = []
    for form in map("".join, itertools.product(_DATES, _CLOCKS)):
        with contextlib.suppress(ValueError):
            datetime.strptime(text, form)
            forms.append(form)
    return forms


def _parse(texts: list[str], form: str) -> Any:
    import pandas as pd

    return pd.to_datetime(texts, format=form, errors="coerce", utc=True).tz_localize(None)


def date_readings(texts: list[str], form: str | None = None) -> dict[str, Any]:
    """Read texts in this form, or else in each that suits the first. A misfit becomes NaT."""
    readings = {form or "ISO8601": (usual := _parse(texts, form or "ISO8601"))}
    if usual.hasnans and not form:
        readings |= {other: _parse(texts, other) for other in _forms_of(texts[0])}
    return readings


def _read_dates(table: "DataTable", name: str, form: str | None) -> Array:
    texts, codes = _texts(table, name, "time")
    readings = date_readings(texts, form)
    if not (whole := {f: times for f, times in readings.items() if not times.hasnans}):
        unread = min((times.isna() for times in readings.values()), key=np.count_nonzero)
        way_out = "Write times as numbers or as 2024-05-31 13:45, or give a --time-format"
        cause = f"does not match --time-format {quote(form)}" if form else f"is no time. {way_out}"
        raise ValueError(f"{table.where(name, unread[codes])} {cause}.")
    (first, times), *others = whole.items()
    for other, rival in others:
        if not np.array_equal(times.argsort(), rival.argsort()):
            raise ValueError(
                f"{table.where(name, (times != rival)[codes])} can be read as {first} or as "
                f"{other}, which order the rows differently. Give one as --time-format."
            )
    return np.asarray(times)[codes]


def _end_in_a_year(numbers: Array) -> bool:
    """Say whether numbers are dates such as 31052024 or 05.2024, whose size is not their order."""
    leads, years = np.divmod(numbers * (10_000 if (numbers % 1).any() else 1), 10_000)
    return bool(np.ptp(leads) and leads.max() <= 3112 and (abs(years - 2000) < 100).all())


def read_times(table: "DataTable", name: str, form: str | None) -> Array:
    """Return each row's time, as a number or a `datetime64`. `form` is as in `strptime`."""
    if form or np.count_nonzero(table.words(name)) > len(table.rows) / 2:
        return _read_dates(table, name, form)
    if (words := table.words(name)).any():
        raise ValueError(f"{table.where(name, words)} is no time: the others are numbers.")
    (times,) = table.numbers([name], table.decimal_marks([name], {}))
    _refuse_gaps(table, name, np.isnan(times), "time")
    if _end_in_a_year(times):
        raise ValueError(
            f"{table.name}: the numbers of {quote(name)} look like dates that end in their year. "
            "Give a --time-format, such as %d%m%Y or %m.%Y."
        )
    return np.array(times)
