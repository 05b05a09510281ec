import csv
import datetime as dt
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastclf.workflow import read_data

NAMES = ["price", "count", "city", "label"]
ROWS = [
    [1000.25 + 37.5 * i, i * 7 % 5, ["Oslo", "New York, NY", "Köln"][i % 3], ["no", "yes"][i % 2]]
    for i in range(12)
]


def text(rows=ROWS, head=(NAMES,), **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows([*head, *rows])
    return out.getvalue()


def changed(column, change):
    return [[change(c) if i == column else c for i, c in enumerate(row)] for row in ROWS]


def with_cell(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return text(rows)


def assert_clean(data):
    assert data.X.to_numpy().tolist() == [row[:3] for row in ROWS]
    assert data.y.tolist() == [row[3] for row in ROWS]


SAME = {
    "plain": text(),
    "no header": text(head=()),
    "numbered header": text(head=([0, 1, 2, "label"],)),
    "byte-order mark": "\ufeff" + text(),
    "old line ends": text(lineterminator="\r"),
    "tabs": text(delimiter="\t"),
    "all quoted": text(delimiter=";", quoting=csv.QUOTE_ALL),
    "spaces": text(delimiter="|").replace("|", ", "),
    "blank lines": text().replace("\r\n", "\n\n") + "  \n,,,\n",
    "trailing separator": text([[*row, ""] for row in ROWS]),
    "title": "Sales in May\n\n" + text(),
    "padded title": "Sales,,,\nExported,today,,\n,,,\n" + text(),
    "padded title, no header": "Sales,,,\n" + text(head=()),
    "separator line": "sep=;\n" + text(delimiter=";"),
    "units": text(head=(NAMES, ["$", "-", "", "-"])),
    "totals": text() + "Total,23,,\n",
    "footnote": text() + "\nSource: the till\n",
    "decimal comma": text(changed(0, lambda x: str(x).replace(".", ",")), delimiter=";"),
    "currency and thousands": text(changed(0, lambda x: f"${x:,.2f}")),
    "case": with_cell(0, 2, " OSLO "),
    "zero-width space": with_cell(0, 2, "Oslo\u200b"),
    "decomposed accent": with_cell(2, 2, "Ko\u0308ln"),
}
SAME["spaces"] = SAME["spaces"].replace("New York, NY", '"New York, NY"')


@pytest.mark.parametrize("form", SAME)
def test_the_ways_to_save_a_table_give_the_same_rows(read, form):
    assert_clean(read(SAME[form]))


def test_compression_and_encoding(read):
    assert_clean(read(gzip.compress(text(delimiter="\t").encode()), "t.TSV.gz"))
    assert_clean(read(text().encode("utf-16"), encoding="utf-16"))


def test_parquet_and_a_workbook_with_a_title_and_a_cover(tmp_path):
    frame = pd.DataFrame(ROWS, columns=NAMES, index=np.arange(12) ** 2)
    frame.astype({"city": "category"}).to_parquet(tmp_path / "t.parquet")
    assert_clean(read_data(tmp_path / "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"cover": ["page"]}).to_excel(book, sheet_name="cover")
        frame.to_excel(book, sheet_name="sales", index=False, startrow=2, startcol=1)
        book.sheets["sales"]["A1"] = "Sales in May"
    assert_clean(data := read_data(tmp_path / "t.xlsx"))
    assert "'sales', the largest of 2 sheets" in data.notes[0]
    assert "skipped row 1" in data.notes[1]


def test_a_named_index_in_parquet_is_not_taken_for_the_target(tmp_path):
    pd.DataFrame(ROWS, columns=NAMES).set_index("city").to_parquet(tmp_path / "t.parquet")
    assert read_data(tmp_path / "t.parquet").columns == ["city", "price", "count", "label"]


def test_a_last_row_that_only_sounds_like_a_total_is_kept(read):
    films = [[f"film {i}", *row] for i, row in enumerate(ROWS)]
    films[-1][0] = "Total Recall"
    assert_clean(read(text(films, [["title", *NAMES]])))


def test_a_percentage_is_the_share_that_a_workbook_stores(read):
    data = read(text(changed(1, lambda count: f"{25 * count}%" if count else 0)))
    assert data.X["count"].tolist() == [row[1] / 4 for row in ROWS]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%y", "%d-%b-%Y", "%b %d, %Y", "%A, %B %d, %Y"])
def test_dates_are_left_out_in_any_spelling(read, form):
    rows = [[dt.date(2024, 5, 1 + i % 3).strftime(form), *row] for i, row in enumerate(ROWS)]
    assert read(text(rows, [["day", *NAMES]])).left_out == {"day": "dates"}


@pytest.mark.parametrize("name", ["Account No.", "order_number", "InvoiceNo", "id_client"])
def test_a_number_that_names_its_row_is_left_out(read, name):
    rows = [[7 * i * i, *row] for i, row in enumerate(ROWS)]
    assert read(text(rows, [[name, *NAMES]])).left_out == {name: "identifier"}


def test_libsvm_format_stays_sparse_under_any_name(read):
    data = read("+1 1:0.5 2000000000:1\n-1 3:2\n" * 3, "train")
    assert sparse.issparse(data.X)
    assert (data.n_features, data.X[1, 3], data.y.tolist()) == (3, 2, [1, -1] * 3)


@pytest.mark.parametrize("gap", ["", "?", "n/a", "NaN", "-nan", "+NaN", "-nan(ind)", "-", "#N/A"])
def test_a_gap_keeps_a_column_numeric(read, gap):
    data = read(with_cell(3, 0, gap))
    assert_array_equal(np.flatnonzero(data.X["price"].isna()), [3])
    assert any("price (1)" in note for note in data.notes)


@pytest.mark.parametrize("cell", ["(1,200.50)", "($1,200.50)", "1200.5-", "\u22121200.5"])
def test_accounts_write_a_negative_amount_in_several_ways(read, cell):
    assert read(with_cell(3, 0, cell)).X["price"].iloc[3] == -1200.5


def test_categories_that_are_mostly_numbers_are_pointed_out(read):
    data = read(text(changed(1, lambda count: "many" if count == 4 else count)))
    assert "count" in data.categorical
    assert "row 4, column 'count': 'many' is not a number" in data.notes[0]


def test_a_ticked_box_is_not_constant(read):
    assert "count" in read(text(changed(1, lambda count: "1" if count else ""))).categorical


def test_row_numbers_are_left_out_when_shuffled_thinned_or_unnamed(read, rng):
    rows = [[i * i, i, i % 4, "" if i == 7 else i // 15] for i in rng.permutation(30)]
    assert list(read(text(rows, [["", "n", "x", "y"]])).left_out) == ["unnamed 1", "n"]


def test_a_time_of_day_is_not_libsvm_format(read):
    data = read(text([["2024-05-01 9:30 AM", *row] for row in ROWS], [["when", *NAMES]]))
    assert_clean(data)


def test_labels_keep_their_own_characters(read):
    assert set(read("x,y\n1,m²\n2,℃\n4,m²\n").y) == {"m²", "℃"}


def test_many_numbered_classes_are_pointed_out(read):
    data = read(text([[i % 7, i % 25] for i in range(125)], [["x", "age"]]))
    assert "25 numbers is taken as a class" in data.notes[0]


def test_spellings_of_a_label_are_one_class(read):
    data = read("x,y\n1,Yes\n2,yes\n4, yes\n3,no\n7,no\n")
    assert data.y.tolist() == ["yes", "yes", "yes", "no", "no"]
    assert "'Yes' = 'yes'" in data.notes[0]
    assert read("x,y\n1,1.0\n2,+1\n4,0\n3,0.0\n").y.tolist() == [1, 1, 0, 0]


def test_rows_without_a_label_are_counted(read):
    data = read(with_cell(4, 3, ""))
    assert len(data.y) == len(data.X) == 11
    assert "1 row without a label: row 6" in data.notes[0]


def test_useless_columns_are_left_out_and_named(read):
    head = ["n", "userId", "code", "remark", "day", "same", "size", "y"]
    rows = [
        [i, i * i, f"A{i}", f"said {i} things", f"2024-05-{i % 3 + 1}", 1, i % 4, i % 2]
        for i in range(30)
    ]
    data = read(content := text(rows, [head]))
    reasons = [*["identifier"] * 3, "free text", "dates", "constant"]
    assert data.left_out == dict(zip(head, reasons, strict=False))
    data = read(content, numeric="n", categorical=["7"], drop=[2])
    assert (data.numeric, data.categorical) == (["n"], ["size"])


def test_a_long_table_has_the_same_columns_left_out(read):
    start = dt.datetime(2024, 1, 1)
    rows = [
        [f"C{i}", start + dt.timedelta(minutes=i), f"u{i % 12000}", i % 2] for i in range(30000)
    ]
    data = read(text(rows, [["code", "when", "user", "y"]]))
    assert (data.left_out, data.categorical) == ({"code": "identifier", "when": "dates"}, ["user"])


def test_a_target_is_found_by_position_or_in_any_case(read):
    assert read(text(), target=3).target == read(text(), target="CITY").target == "city"


def test_sides_make_two_classes_from_many(read):
    data = read(text(), target="city", negative="oslo")
    assert (data.y[:3].tolist(), data.positive) == (["Oslo", "not Oslo", "not Oslo"], "not Oslo")
    assert read(text(), positive="no").positive == "no"


def test_an_ambiguous_number_follows_the_option_or_the_other_columns(read):
    alone = 'a,y\n"1,234",p\n"2,500",q\n3,p\n4,q\n'
    with pytest.raises(ValueError, match=r"row 2, column 'a': '1,234'.*--decimal"):
        read(alone)
    assert read(alone, decimal=".").X["a"].iloc[0] == 1234
    assert read(alone, decimal=",").X["a"].iloc[0] == 1.234
    assert read("a;b;y\n1,234;0,5;p\n2,500;1;q\n3;2;p\n4;1;q\n").X["a"].iloc[0] == 1.234


BAD = {
    "row 5, column 'count': 'approx 7' is not a number": with_cell(3, 1, "approx 7"),
    "row 2, column 'count': 'approx 7' is not a number": with_cell(0, 1, "approx 7"),
    "row 5, column 'count': '4%' .* mixes percentages": with_cell(3, 1, "4%"),
    "'inf' is not a finite number": with_cell(3, 0, "inf"),
    "'1e300' is too large": with_cell(3, 0, "1e300"),
    "row 14 has 2 cells, but row 1 has 4": text() + "1.5,2",
    "row 14 has 5 cells": text() + "1,5,2,Oslo,no\n",
    "line 14: a quotation mark": text() + '1,2,"Oslo,no\n1,2,Oslo,no\n',
    "is empty": "",
    "t.csv is empty": ",,\n \n",
    "no rows": text([]),
    "only one column": "a\n1\n2\n",
    "only one class": text(changed(3, lambda _: "no")),
    "is continuous": text([row[::-1] for row in ROWS]),
    "identifies rows": text([[i % 3, f"n{i}"] for i in range(30)], [["a", "b"]]),
    "not UTF-8 text.*--encoding": text().encode("cp1252"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_table_gets_an_error_that_names_the_cause(read, cause):
    with pytest.raises(ValueError, match=cause):
        read(BAD[cause])


def test_another_format_is_refused_by_name(read):
    with pytest.raises(ValueError, match=r"a \.json file, which is not read"):
        read('[{"x": 1, "y": 2}]', "t.json")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_binary_file_is_called_so(read, name):
    with pytest.raises(ValueError, match="is damaged"):
        read(text(), name)


@pytest.mark.parametrize(("name", "pack"), [("t.csv", bytes), ("t.csv.gz", gzip.compress)])
def test_a_table_too_large_for_memory_is_refused(read, monkeypatch, name, pack):
    monkeypatch.setattr("fastclf._tables.reader.memory.total_memory", lambda: 50_000)
    with pytest.raises(MemoryError, match="too large for memory"):
        read(pack(text(ROWS * 100).encode()), name)
