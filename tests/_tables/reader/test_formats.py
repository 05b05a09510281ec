import datetime as dt
import decimal
import gzip
import uuid

import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from fastclf.workflow import read_data

Y = ["a", "b"] * 6


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_typed_number_ignores_the_decimal_mark(read, name, options):
    data = read({"x": [4.241, 1.125] * 6, "text": ["3,1", "2"] * 6, "y": Y}, name, **options)
    assert data.X.iloc[0].tolist() == [4.241, 3.1]


def test_a_workbook_may_mix_typed_numbers_with_text(read):
    data = read({"x": [4.241, "1.500", 0.1 + 0.25] * 4, "y": Y}, "t.xlsx", decimal=",")
    assert data.X["x"].tolist()[:3] == [4.241, 1500, 0.35]


def test_decimals_and_small_floats_are_numbers(read):
    exact = [decimal.Decimal("4.241"), None, decimal.Decimal("1.5")] * 4
    columns = {"exact": exact, "single": pa.array([1.125, 2.5] * 6, pa.float32()), "y": Y}
    assert read(columns, "t.parquet", decimal=",").X.iloc[0].tolist() == [4.241, 1.125]


@pytest.mark.parametrize("unit", ["ns", "us", "ms", "s", "workbook"])
def test_a_duration_is_in_seconds(read, tmp_path, unit):
    waits = [dt.timedelta(minutes=1), dt.timedelta(hours=30)] * 6
    if unit == "workbook":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [("wait", "y"), *zip(waits, Y, strict=True)]:
            book.active.append(row)
        book.save(tmp_path / "t.xlsx")
        data = read_data(tmp_path / "t.xlsx")
    else:
        data = read({"wait": pa.array(waits, pa.duration(unit)), "y": Y}, "t.parquet")
    assert data.X["wait"].tolist()[:2] == [60, 108_000]


def test_columns_that_are_neither_numbers_nor_text_are_left_out(read):
    keys = pa.array(
        [uuid.uuid5(uuid.NAMESPACE_OID, str(i)).bytes for i in range(12)], pa.binary(16)
    )
    columns = {"raw": keys, "list": [[i] for i in range(12)], "when": [dt.date(2024, 5, 1)] * 12}
    columns |= {"uuid": keys.cast(pa.uuid())} if hasattr(pa, "uuid") else {}
    data = read(columns | {"x": [1, 5] * 6, "y": Y}, "t.parquet")
    assert (list(data.left_out), data.numeric) == (list(columns), ["x"])


@pytest.mark.parametrize(
    "name", ["t.parquet.gzip", "t.parquet.gz", "t.snappy.parquet", "t", "t.csv"]
)
def test_parquet_is_known_by_its_contents(write, read, name):
    stored = write({"x": [1, 5] * 6, "y": Y}, "t.parquet").read_bytes()
    for content in (stored, gzip.compress(stored)):
        assert read(content, name).y.tolist() == Y


def test_a_folder_of_parts_is_one_table_in_their_order(write, tmp_path):
    for i in range(12):
        write({"x": [i * i if i else 0.5], "y": [Y[i]]}, f"part.{i}.parquet")
    write("", "_SUCCESS")
    assert read_data(tmp_path).X["x"].tolist() == [0.5, *(i * i for i in range(1, 12))]


def test_folders_named_for_a_value_are_a_column(tmp_path):
    pd.DataFrame({"x": [1, 5] * 6, "y": Y}).to_parquet(tmp_path / "t", partition_cols=["y"])
    data = read_data(tmp_path / "t")
    assert set(zip(data.X["x"], data.y, strict=True)) == {(1, "a"), (5, "b")}


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("header", [["visit time load state"], []])
def test_a_table_with_times_is_not_libsvm_format(read, separator, header):
    rows = [f"{i % 3} 8:{i % 2}0 0.{i} {['calm', 'busy'][i % 2]}" for i in range(12)]
    data = read("\n".join(header + rows).replace(" ", separator), "t.txt")
    assert data.y.tolist() == ["calm", "busy"] * 6


@pytest.mark.parametrize(
    "line", [" {} 1:2 3:4", "{}. 1:2 3:4", "{}.0E+00 1:2 3:4", "{}\t1:2\t3:4", "+{} 1:2 3:4 # note"]
)
@pytest.mark.parametrize("start", ["", "\ufeff", "# made today\n\n"])
def test_libsvm_format_is_known_however_it_is_written(read, line, start):
    data = read(start + "\r\n".join(line.format(i % 2) for i in range(12)), "t.txt")
    assert sparse.issparse(data.X)
    assert (data.y.tolist(), data.X[0].toarray().tolist()) == ([0, 1] * 6, [[0, 2, 0, 4]])


def test_a_title_does_not_turn_libsvm_format_into_a_table(read):
    with pytest.raises(ValueError, match=r"not in LIBSVM format.*--format text"):
        read("Title\n" + "1 1:2 3:4\n0 1:3 3:5\n" * 6, "t.txt")


def test_the_format_can_be_given(read):
    content = "1 8:30\n0 9:30\n" * 6
    assert sparse.issparse(read(content, "t.txt").X)
    assert read(content, "t.txt", format="text").y.tolist() == ["8:30", "9:30"] * 6
