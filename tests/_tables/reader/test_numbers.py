import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastclf._tables.reader.files import read_file
from fastclf._tables.reader.numbers import _parse_any, parse
from fastclf._tables.reader.options import ReadOptions


@given(st.text("0123456789.,+-eNAinf", max_size=9), st.text("0123456789.,", max_size=5))
def test_arrows_cast_and_the_grammar_agree(cell, before):
    texts = pa.array([before, cell, "1"])
    for found, expected in zip(parse(texts), _parse_any(texts, None), strict=True):
        assert_array_equal(found, expected)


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
        table = read_file(write(text), ReadOptions(decimal=mark, separator="\t"))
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
