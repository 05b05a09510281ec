"""Read many cells of text at once, each as a number and a form. Nothing here guesses."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf._tables.spelling import GAPS, flatten

# The form of a cell; 0 is blank. A number is PLAIN if no decimal mark affects it, and POINT or
# COMMA if just that one suits it. 1.234 and 1,234 are OPEN, and are 1.234 until that is settled.
GAP, WORD, PLAIN, POINT, COMMA, OPEN_POINT, OPEN_COMMA, PERCENT = (np.uint8(2**i) for i in range(8))
OPEN = OPEN_POINT | OPEN_COMMA
NUMBER = PLAIN | POINT | COMMA | OPEN

_GAPS = [*GAPS, "none", "nil", "missing", "-", "--", ".", "n.a", "\u2013", "\u2014"]
_GAPS += ["-nan", "+nan", "nan(ind)", "-nan(ind)"]  # As C libraries print NaN.
_MONEY = "$€£¥₹"
_NUMERIC = rf"^[-+(){_MONEY}%., ']*(\d|inf)[-+(){_MONEY}%., '\deinty]*$"  # A quick first sieve.
_ODD = rf"[^\x01-\x7f\pL{_MONEY}]"  # Such as a no-break space, or another script's digits.


def _matches(texts: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern) if len(texts) else [], bool)


def _under(texts: Any, mark: str, group: str) -> Array:
    """Read under one decimal mark, or give NaN. 12% is 0.12, as a workbook stores it."""
    digits = rf"(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    amount = rf"([{_MONEY}] ?-?)?({digits}|inf|infinity)( ?[{_MONEY}%])?"
    valid = _matches(texts, rf"^([-+]?{amount}|\({amount}\)|{amount}-)$")  # Accounts write (5), 5-.
    values, bare = np.full(len(texts), np.nan), pc.utf8_trim(texts := texts.filter(valid), "()+-% ")
    if valid.any():
        for old, new in {group: "", " ": "", "'": "", mark: "."}.items():
            bare = pc.replace_substring(bare, old, new)
        sizes = np.asarray(pc.utf8_trim(bare, _MONEY + "-").cast(pa.float64()))
        signs = np.where(_matches(texts, r"^[^\d]*[-(]|-$"), -1, 1)
        values[valid] = signs * sizes / np.where(pc.match_substring(texts, "%"), 100, 1)
    return values


def _parse_any(texts: Any, missing: list[str] | None) -> tuple[Array, Array]:
    if (odd := _matches(texts, _ODD)).any():
        flat = (flatten(text).replace("\u2212", "-") for text in texts.filter(odd).to_pylist())
        digits = [re.sub(r"\d", lambda digit: str(int(digit[0])), text) for text in flat]
        texts = pc.replace_with_mask(texts, odd, pa.array(digits))
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    marks = [*_GAPS, *(f"{mark}." for mark in _GAPS)] if missing is None else missing
    blank, gap = pc.equal(texts, ""), pc.is_in(texts, pa.array(marks, pa.string()))
    point, comma = np.full((2, len(texts)), np.nan)
    if (at := _matches(texts, _NUMERIC)).any():
        point[at], comma[at] = (_under(texts.filter(at), *marks) for marks in (".,", ",."))
    cases = [blank, gap, point == comma, abs(point) < abs(comma), abs(point) > abs(comma)]
    cases += [~np.isnan(point), ~np.isnan(comma)]
    kinds = [np.uint8(0), GAP, PLAIN, OPEN_POINT, OPEN_COMMA, POINT, COMMA]
    forms = np.select(list(map(np.asarray, cases)), kinds, WORD)
    forms[np.asarray(pc.match_substring(texts, "%")) & (forms > WORD)] |= PERCENT
    values = np.where(forms & (COMMA | OPEN_COMMA), comma, point)
    return np.where(gap, np.nan, values), forms


def _bytes(texts: Any) -> tuple[Array, Array, Array]:
    """Return the bytes of all the cells, and where each cell starts and ends."""
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return np.frombuffer(texts.buffers()[2] or b" ", np.uint8), offsets[:-1], offsets[1:]


def _may_be_thousands(data: Array, starts: Array, ends: Array, mark: str) -> Array:
    """Find the bare numbers that are like 1.234: one to three digits, the mark, and three more."""
    at = np.flatnonzero(data.take(ends - 4, mode="clip") == ord(mark))
    first, end = starts[at] + (data[starts[at]] < ord(".")), ends[at]  # After any sign.
    exponent = data.take([end - 3, end - 2], mode="clip").max(axis=0) > ord("9")
    return at[(data[first] > ord("0")) & (end - first > 4) & (end - first < 8) & ~exponent]


def _parse_bare(texts: Any) -> tuple[Array, Array]:
    """Read digits with at most one mark by Arrow's cast, or raise ArrowInvalid."""
    forms, (data, starts, ends) = np.full(len(texts), PLAIN), _bytes(texts)
    for mark, sure, unsure in ((".", POINT, OPEN_POINT), (",", COMMA, OPEN_COMMA)):
        if count := np.count_nonzero(data[starts[0] : ends[-1]] == ord(mark)):
            marked = True if count == len(texts) else np.asarray(pc.match_substring(texts, mark))
            np.copyto(forms, sure, where=marked)
            forms[_may_be_thousands(data, starts, ends, mark)] = unsure
            texts = pc.replace_substring(texts, ",", ".") if mark == "," else texts
    texts[:64].cast(pa.float64())  # Arrow is slow to fail on many cells.
    return np.asarray(texts.cast(pa.float64())), forms


def parse(texts: Any, missing: list[str] | None = None) -> tuple[Array, Array]:
    """Return the numbers and forms of an Arrow array. `missing` replaces the marks of a gap.

    Most cells are bare numbers, which need no regular expression. Each other text is parsed once.
    """
    values, forms = np.full(len(texts), np.nan), np.full(len(texts), WORD)
    data, starts, ends = _bytes(texts)
    first, last = data.take(starts, mode="clip"), data.take(ends - 1, mode="clip")
    bare = (starts < ends) & (first - ord("+") <= ord("9") - ord("+")) & (last - ord("0") <= 9)
    try:
        if bare.all():
            return _parse_bare(texts)
        if bare.any():
            values[bare], forms[bare] = _parse_bare(texts.filter(bare))
    except pa.ArrowInvalid:
        bare[:] = False
    # A letter first and a digit last, as in most identifiers, is no number and no usual gap.
    code = (starts < ends) & ((first | 32) - ord("a") < 26) & (last - ord("0") <= 9)
    left = ~bare if missing else ~(bare | code)
    rest, at = texts.filter(left).dictionary_encode(), np.flatnonzero(left)
    values[at], forms[at] = (p.take(rest.indices) for p in _parse_any(rest.dictionary, missing))
    return values, forms
