"""Read many cells of text at once, each as a number and a form. Nothing here guesses."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array, frozen
from fastclf._tables.reader.number_loops import GAP, PERCENT, WORD, GapMarks, Strings, read_cells
from fastclf._tables.spelling import GAPS, flatten

_GAPS = [*GAPS, "none", "nil", "missing", "-", "--", ".", "n.a", "\u2013", "\u2014"]
_GAPS += ["-nan", "+nan", "nan(ind)", "-nan(ind)"]  # As C libraries print NaN.
_USUAL_GAPS = (*_GAPS, *(f"{mark}." for mark in _GAPS))
_SIGNS = dict.fromkeys("€£¥₹", "$") | {"\u2212": "-"}
_LONGEST = 100  # Bytes of a number or a gap that is not in ASCII.
_INVISIBLE, _FOREIGN = 0, 127


def buffers(texts: Any) -> Strings:
    """Return those of an array of text, without copying them."""
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return Strings(
        frozen(np.frombuffer(data or b"", np.uint8), np.uint8), frozen(offsets, np.int32)
    )


def as_arrow(data: Array, offsets: Array) -> Any:
    """Make an array of text from its buffers."""
    return pa.StringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, data)))


@functools.lru_cache(8)
def _gap_marks(marks: tuple[str, ...]) -> GapMarks:
    def key(mark: bytes) -> int:
        return len(mark) % 256 * 256 + mark[0]

    encoded = sorted((mark.encode() for mark in marks if mark), key=key)
    by_key = np.searchsorted(list(map(key, encoded)), np.arange(256 * 256 + 1))
    return GapMarks(buffers(pa.array(encoded, pa.binary())), frozen(by_key, np.int64))


def _parse_ascii(texts: Any, marks: tuple[str, ...]) -> tuple[Array, Array]:
    cells, count = buffers(texts), len(texts)
    values, forms, places = np.empty(count), np.empty(count, np.uint8), np.empty(count, np.int32)
    size = cells.offsets[-1] - cells.offsets[0]
    long = Strings(np.empty(size, np.uint8), np.empty(count + 1, np.int32))
    long.offsets[0] = 0
    if n_long := read_cells(cells, _gap_marks(marks), values, forms, long, places):
        sizes = as_arrow(long.data, long.offsets[: n_long + 1]).cast(pa.float64())
        values[places[:n_long]] *= sizes.to_numpy()
    if forms.max(initial=0) & PERCENT:  # 12% is 0.12, as a workbook stores it.
        values[forms >= PERCENT] /= 100
    return values, forms


@functools.lru_cache(2**14)
def _ascii_for(character: str) -> int:
    if character.isspace() or character.isdecimal():
        return ord(" " if character.isspace() else str(int(character)))
    if not (flat := flatten(character)):
        return _INVISIBLE
    flat = _SIGNS.get(flat, flat)
    return ord(flat) if len(flat) == 1 and flat.isascii() and not flat.isdigit() else _FOREIGN


def _in_ascii(texts: Any) -> Any:
    """Replace what stands for a part of a number, such as a no-break space or an Arabic digit."""
    data, offsets = buffers(texts)
    codes = np.frombuffer(
        str(data[offsets[0] : offsets[-1]].data, "utf-8").encode("utf-32-le"), "<u4"
    )
    table = np.bincount(codes)
    present = np.flatnonzero(table)
    table[present] = [_ascii_for(chr(code)) for code in present]
    data = table.astype(np.uint8)[codes]
    ends = np.append(0, np.cumsum(pc.utf8_length(texts))).astype(np.int32)
    found = as_arrow(data, ends)
    return found if data.all() else pc.replace_substring(found, chr(_INVISIBLE), "")


def parse(texts: Any, missing: list[str] | None = None) -> tuple[Array, Array]:
    """Return the numbers and forms of an Arrow array. `missing` replaces the marks of a gap."""
    marks = _USUAL_GAPS if missing is None else tuple(missing)
    values, forms = _parse_ascii(texts, marks)
    data, offsets = buffers(texts)
    if data[offsets[0] : offsets[-1]].max(initial=0) > _FOREIGN:
        odd = (forms == WORD) & (np.diff(offsets) <= _LONGEST)
        odd &= ~np.asarray(pc.string_is_ascii(texts))
        if len(rest := texts.filter(odd).dictionary_encode()):
            own_values, own_forms = _parse_ascii(_in_ascii(rest.dictionary), marks)
            lower = pc.utf8_lower(pc.utf8_trim_whitespace(rest.dictionary))
            marked = np.asarray(pc.is_in(lower, pa.array(marks, pa.string())))
            own_forms[marked & (own_forms == WORD)] = GAP
            values[odd], forms[odd] = own_values[rest.indices], own_forms[rest.indices]
    return values, forms
