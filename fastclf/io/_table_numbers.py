"""Read a column of text as numbers, with a decimal point or a decimal comma."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf.io._table_text import GAPS, flatten, fold

_GAPS = GAPS | {"none", "nil", "missing", "-", "--", ".", "n.a", "\u2013", "\u2014"}
_UNIT = re.compile(r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹%]$")
_DEBIT = re.compile(r"\((.+)\)|(.+)-")  # How accounts write a negative amount.
_GRAMMARS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
        r"|[-+]?inf(inity)?"
    )
    for mark, group in (".,", ",.")
}
_WHOLE_OR_GROUPED = r"^[-+]?([1-9]\d{0,2}\.\d{3}|\d*)$"


class Numbers(NamedTuple):
    """A column's values under one decimal mark."""

    values: Array  #: NaN where a cell is missing or is no number.
    words: Array  #: True where a cell is neither.


def is_gap(text: str) -> bool:
    """Say whether a cell among numbers stands for a missing value."""
    return fold(text) in _GAPS


def parse(text: str, mark: str) -> float:
    """Return a cell's number, or NaN. A currency sign is dropped, and 12% is 0.12."""
    text = flatten(text).replace("\u2212", "-")
    if debit := _DEBIT.fullmatch(text):
        text = f"-{debit[1] or debit[2]}"
    if not _GRAMMARS[mark].fullmatch(bare := _UNIT.sub(r"\1", text)):
        return np.nan
    value = float(re.sub(rf"[^\w{mark}+-]", "", bare).replace(",", "."))
    return value / 100 if text.endswith("%") else value  # As a workbook stores such a cell.


def is_number(text: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return any(not np.isnan(parse(text, mark)) for mark in ".,")


def distinct(cells: Any) -> tuple[list[str], Array]:
    """Return a column's different texts, and each cell's position among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _plain(cells: Any) -> dict[str, Numbers] | None:
    """Read a column at Arrow's speed, if it has only plain numbers that leave no doubt."""
    with contextlib.suppress(pa.ArrowInvalid):
        filled = pc.if_else(pc.is_in(cells, pa.array(["", "?", "NA"])), None, cells)
        values = filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
        numbers = Numbers(values, np.zeros(len(values), bool))
        if not pc.any(pc.match_substring(filled, ".")).as_py():
            return {"": numbers}
        if not pc.all(pc.match_substring_regex(filled, _WHOLE_OR_GROUPED)).as_py():
            return {".": numbers}
    return None


def readings(cells: Any) -> dict[str, Numbers]:
    """Read a column under the decimal mark that suits most cells, or under both if they tie.

    The key is that mark, or "" if the mark makes no difference.
    """
    if plain := _plain(cells):
        return plain
    texts, codes = distinct(cells)
    gaps, found = np.array([is_gap(text) for text in texts]), {}
    for mark in ".,":
        values = np.array([parse(text, mark) for text in texts])
        found[mark] = Numbers(values[codes], (np.isnan(values) & ~gaps)[codes])
    if np.array_equal(found["."].values, found[","].values, equal_nan=True):
        return {"": found["."]}
    fewest = min(numbers.words.sum() for numbers in found.values())
    return {mark: numbers for mark, numbers in found.items() if numbers.words.sum() == fewest}
