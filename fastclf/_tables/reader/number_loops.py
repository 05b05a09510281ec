"""The compiled grammar of a cell: a number as people write it, the mark of a gap, or a word.

A number may have a sign in front or behind, or brackets as in accounts; a dollar sign on either
side, or a percent sign; separators of thousands; a decimal point or comma; and an exponent.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit

# The form of a cell; 0 is blank. A number is PLAIN if no decimal mark affects it, and POINT or
# COMMA if just that one suits it. 1.234 and 1,234 are OPEN, and are 1.234 until that is settled.
GAP, WORD, PLAIN, POINT, COMMA, OPEN_POINT, OPEN_COMMA, PERCENT = (2**i for i in range(8))
OPEN = OPEN_POINT | OPEN_COMMA
NUMBER = PLAIN | POINT | COMMA | OPEN

_SPACE, _APOSTROPHE, _POINT, _COMMA, _PLUS, _MINUS, _DOLLAR, _PERCENT = b" '.,+-$%"
_OPENING, _CLOSING, _ZERO, _NINE, _A, _Z, _E, _TAB, _RETURN = b"()09AZe\t\r"
_INFINITY = np.frombuffer(b"infinity", np.uint8)
# Floats hold these exactly, so the product or quotient of two is rounded only once.
_EXACT, _POWERS = 2**53, np.array([float(10**power) for power in range(23)])


class Strings(NamedTuple):
    """The buffers of an Arrow array of text."""

    data: Array
    offsets: Array


class GapMarks(NamedTuple):
    """Texts in lower case, sorted by a key: their length modulo 256, and their first byte."""

    texts: Strings
    by_key: Array  #: For each key, how many of them have a lower one.


@inline
def _lower(byte: int) -> int:
    return byte + 32 if _A <= byte <= _Z else byte


@inline
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@inline
def _is_space(byte: int) -> bool:
    return byte == _SPACE or _TAB <= byte <= _RETURN


@inline
def _matches(data: Array, at: int, end: int, word: Array, start: int) -> bool:
    while at < end and _lower(data[at]) == word[start]:
        at, start = at + 1, start + 1
    return at == end


@inline
def _is_infinity(data: Array, at: int, end: int) -> bool:
    starts_so = _lower(data[at]) == _INFINITY[0]
    return starts_so and end - at in (3, len(_INFINITY)) and _matches(data, at, end, _INFINITY, 0)


@inline
def _is_gap(data: Array, at: int, end: int, gaps: GapMarks) -> bool:
    key, (words, offsets) = (end - at) % 256 * 256 + _lower(data[at]), gaps.texts
    for i in range(gaps.by_key[key], gaps.by_key[key + 1]):
        if offsets[i + 1] - offsets[i] == end - at and _matches(data, at, end, words, offsets[i]):
            return True
    return False


@inline
def _strip_signs(data: Array, at: int, end: int) -> tuple[int, int, bool, int]:
    """Return what lies within the signs, whether it is negative, and PERCENT or 0."""
    first, last, negative, percent = data[at], data[end - 1], False, 0
    if first in (_MINUS, _PLUS):
        at, negative = at + 1, first == _MINUS
    elif last == _MINUS or (first == _OPENING and last == _CLOSING):
        at, end, negative = at + (last == _CLOSING), end - 1, True
    if at < end and data[at] == _DOLLAR:
        at += 2 if at + 1 < end and data[at + 1] == _SPACE else 1
        if at < end and data[at] == _MINUS:
            at, negative = at + 1, True
    if at < end and _DOLLAR <= data[end - 1] <= _PERCENT:
        percent = PERCENT if data[end - 1] == _PERCENT else 0
        end -= 2 if at < end - 1 and data[end - 2] == _SPACE else 1
    return at, end, negative, percent


@inline
def _read_digits(data: Array, at: int, end: int) -> tuple[int, int, int, int]:
    """Read digits and their separators: the form, the whole number, its decimals, and the end."""
    whole, run, n_marks, first, last = 0, 0, 0, 0, 0
    start, grouped = at, data[at] != _ZERO
    while at < end:
        byte = data[at]
        if _is_digit(byte):
            whole, run = min(whole, _EXACT) * 10 + byte - _ZERO, run + 1
        elif byte in (_POINT, _COMMA, _SPACE, _APOSTROPHE):
            grouped &= run == 3 and last == first if n_marks else 1 <= run <= 3
            first, last, n_marks, run = first if n_marks else byte, byte, n_marks + 1, 0
        else:
            break
        at += 1
    thousands = grouped and run == 3 and last == first
    if at - start == n_marks:
        return WORD, 0, 0, at
    if last in (_POINT, _COMMA) and (n_marks == 1 or (grouped and last != first)):
        if thousands and at == end:
            return OPEN_POINT if last == _POINT else OPEN_COMMA, whole, run, at
        return POINT if last == _POINT else COMMA, whole, run, at
    if n_marks and not thousands:
        return WORD, 0, 0, at
    return COMMA if last == _POINT else POINT if last == _COMMA else PLAIN, whole, 0, at


@inline
def _read_exponent(data: Array, at: int, end: int) -> tuple[bool, int]:
    """Say whether the rest is an exponent, and give its value."""
    if _lower(data[at]) != _E or at + 1 == end:
        return False, 0
    sign, power = data[at + 1], 0
    start = at + 1 + (sign in (_PLUS, _MINUS))
    for i in range(start, end):
        if not _is_digit(data[i]):
            return False, 0
        power = min(power, _EXACT) * 10 + data[i] - _ZERO
    return start < end, -power if sign == _MINUS else power


@inline
def _write_plainly(data: Array, at: int, end: int, point: int, out: Array, size: int) -> int:
    """Append a number without separators, with a point for the byte at `point`."""
    for i in range(at, end):
        if i == point or data[i] >= _ZERO or data[i] in (_PLUS, _MINUS):
            out[size] = _POINT if i == point else data[i]
            size += 1
    return size


@jit
def read_cells(
    texts: Strings, gaps: GapMarks, values: Array, forms: Array, long: Strings, places: Array
) -> int:
    """Give each cell its form and its value, with 12% as 12.

    A number that one operation cannot round correctly gets only its sign. The rest of it is written
    to `long`, and its cell to `places`. Return how many those are.
    """
    data, n_long, size = texts.data, 0, 0
    for cell in range(len(values)):
        # Known not to be negative, an index needs no test of its sign.
        start, stop = max(texts.offsets[cell], 0), max(texts.offsets[cell + 1], 0)
        while start < stop and _is_space(data[start]):
            start += 1
        while start < stop and _is_space(data[stop - 1]):
            stop -= 1
        values[cell], forms[cell] = math.nan, 0
        if start == stop:
            continue
        if data[start] > _NINE and _lower(data[start]) != _INFINITY[0]:  # Spare words the rest.
            forms[cell] = GAP if _is_gap(data, start, stop, gaps) else WORD
            continue
        at, end, negative, percent = _strip_signs(data, start, stop)
        form, whole, decimals, past = _read_digits(data, at, end) if at < end else (WORD, 0, 0, at)
        valid, power = form != WORD, 0
        if valid and past < end:
            valid, power = _read_exponent(data, past, end)
        if valid:
            power -= decimals
            if whole <= _EXACT and abs(power) < len(_POWERS):
                value = whole / _POWERS[-power] if power < 0 else whole * _POWERS[power]
            else:
                point = past - decimals - 1 if decimals else -1
                size = _write_plainly(data, at, end, point, long.data, size)
                places[n_long], long.offsets[n_long + 1] = cell, size
                value, n_long = 1.0, n_long + 1
        elif at < end and _is_infinity(data, at, end):
            value, form = math.inf, PLAIN
        else:
            forms[cell] = GAP if _is_gap(data, start, stop, gaps) else WORD
            continue
        values[cell], forms[cell] = -value if negative else value, form | percent
    return n_long
