import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastclf._tables.reader.files import read_source
from fastclf._tables.reader.number_loops import (
    COMMA,
    GAP,
    OPEN_COMMA,
    OPEN_POINT,
    PERCENT,
    PLAIN,
    POINT,
    WORD,
)
from fastclf._tables.reader.numbers import parse
from fastclf._tables.reader.options import ReadOptions


def naive_value(cell, mark, group):
    """Read a cell under one decimal mark, by a regular expression."""
    grouped = rf"[1-9]\d{{0,2}}(?P<by>[{group} '])\d{{3}}((?P=by)\d{{3}})*"
    digits = rf"(({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    amount = rf"(\$ ?-?)?(?P<size>{digits}|inf|infinity)( ?[$%])?"
    for pattern in (rf"[-+]?{amount}", rf"\({amount}\)", f"{amount}-"):
        if found := re.fullmatch(pattern, cell):
            size = float(re.sub(f"[{group} ']", "", found["size"]).replace(mark, "."))
            return (-size if re.search(r"^\D*[-(]|-$", cell) else size) / (
                100 if "%" in cell else 1
            )
    return None


def naive_parse(cell):
    cell = cell.strip().lower()
    point, comma = naive_value(cell, ".", ","), naive_value(cell, ",", ".")
    percent = PERCENT * ("%" in cell)
    if point is None and comma is None:
        return np.nan, GAP if cell in ("-", ".", "--", "-.", "--.", "..") else WORD if cell else 0
    if point is None or comma is None:
        return (point, POINT | percent) if comma is None else (comma, COMMA | percent)
    if "." in cell:
        return point, (POINT if "e" in cell else OPEN_POINT) | percent
    if "," in cell:
        return comma, (COMMA if "e" in cell else OPEN_COMMA) | percent
    return point, PLAIN | percent


PARTS = [
    "0",
    "1",
    "27",
    "305",
    "000",
    "4096",
    "12345678901234567",
    "e",
    "E-",
    "e+3",
    "inf",
    "inity",
]
PARTS += [*".,.,.,' -+()$%"]


def test_the_loop_follows_the_grammar(rng):
    drawn = rng.choice([*PARTS, *[""] * 12], (20000, 7)).tolist()
    cells = [*map("".join, drawn), "1,234,567.25", "1.234.567,25", "1 234", "($ 1'000.5)", "1e999"]
    values, forms = parse(pa.array(cells))
    expected = list(map(naive_parse, cells))
    assert {form for _, form in expected} > {0, GAP, WORD, PLAIN, COMMA, OPEN_POINT, OPEN_COMMA}
    assert dict(zip(cells, forms, strict=True)) == {
        cell: form for cell, (_, form) in zip(cells, expected, strict=True)
    }
    assert_array_equal(values, [value for value, _ in expected])


@pytest.mark.parametrize(
    ("cell", "value", "form"),
    [
        ("1\u00a0234,5\u202f€", 1234.5, COMMA),
        ("\u2212£7", -7, PLAIN),
        ("\u200b1\u2019000", 1000, PLAIN),
        ("\uff11\uff12\uff0e\uff15", 12.5, POINT),
        ("\u0664\u0662", 42, PLAIN),
        ("\u00a0", np.nan, 0),
        ("\u2014", np.nan, GAP),
        ("N/A\u00a0", np.nan, GAP),
        ("5²", np.nan, WORD),
        ("5é", np.nan, WORD),
    ],
)
def test_numbers_beyond_ascii(cell, value, form):
    values, forms = parse(pa.array(["é", "3", cell, "é"])[1:])
    assert_array_equal(values, [3, value, np.nan])
    assert forms.tolist() == [PLAIN, form, WORD]


@given(st.floats(allow_nan=False))
def test_a_printed_float_is_read_to_the_bit(value):
    assert parse(pa.array([repr(value), f"{value:.17e}"]))[0].tolist() == [value, value]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("form", ["{:,.2f}", "{:,.0f}", "{:.3f}", "{:,.3f}", "{:,.1f} €"])
def test_grouped_numbers_are_read_under_either_mark(write, rng, mark, form):
    values = rng.normal(size=400) * 10.0 ** rng.integers(0, 9, 400)
    for part in (values, values[abs(values) < 999], values[abs(values) < 9e5]):
        cells = [form.format(value) for value in part]
        expected = [float(cell.replace(",", "").removesuffix(" €")) for cell in cells]
        text = "\n".join(["x", *cells]).translate({44: 46, 46: 44} if mark == "," else {})
        table = read_source(write(text), ReadOptions(decimal=mark, separator="\t"))
        assert table.numbers(["x"], table.decimal_marks(["x"], {}))[0].tolist() == expected


def test_a_column_with_both_marks_is_refused(read):
    with pytest.raises(ValueError, match="row 12, column 'x': '2,5' is not a number"):
        read("x\ty\n" + "1.5\ta\n2.5\tb\n" * 5 + "2,5\ta\n")


def test_a_guessed_mark_is_announced(read):
    assert "--decimal" in read("x,y\n" + "1.234,a\n2.500,b\n" * 5).notes[0]
    assert read("x,z,y\n" + "1.234,0.5,a\n2.500,2,b\n" * 5).notes == []


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_the_marks_of_a_gap_can_be_given(read, name):
    columns = {"x": [1.5, -999.0] * 3 + [2.0] * 2, "land": ["NA", "no idea"] * 4, "y": [0, 1] * 4}
    rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True))
    content = "x,land,y\n" + rows if name == "t.csv" else columns
    data = read(content, name, missing=[-999, "No idea"])
    assert_array_equal(data.X["x"], [1.5, np.nan] * 3 + [2, 2])
    assert data.X["land"].tolist() == ["NA", ""] * 4
