import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastclf._tables.reader import delimited
from fastclf._tables.reader.files import read_source
from fastclf._tables.reader.options import ReadOptions

CELLS = ["1.5", "", "word", "two words", "a,b", "a;b", 'say "so"', '5" disk', "é"]


def cells_of(path, **options):
    columns = read_source(path, ReadOptions(**options)).cells.columns
    return [list(row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]


# "#" and "-" follow the marks in ASCII, and the long word spans two of the loops' steps.
TEXTS = st.lists(st.sampled_from([*'aé§,,"" \n#-', '""', "ten letters"]), min_size=1, max_size=30)


@given(TEXTS.map("".join), st.sampled_from(", §"), st.booleans())
def test_any_text_is_cut_as_by_pythons_csv(text, separator, quotes):
    def cut():
        options = ReadOptions(separator=separator, quotes=quotes)
        cells = delimited.read_delimited("t", [], io.StringIO(text), lambda: 1, options)
        return [cells.columns.row(row)[:length] for row, length in enumerate(cells.lengths)]

    dialect = {"delimiter": separator, "quoting": csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE}
    try:
        rows = list(csv.reader(io.StringIO(text), skipinitialspace=True, strict=True, **dialect))
    except csv.Error:
        rows = []
    if any(rows):
        assert cut() == rows
    else:
        with pytest.raises(ValueError, match=r"a quotation mark|is empty"):
            cut()


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("text", ["one\ntwo, three", "one\n" * 300, '"one"\n\n"two"\t'])
def test_cells_of_several_lines_may_span_blocks(write, monkeypatch, separator, text):
    monkeypatch.setattr(delimited, "_BLOCK", 500)
    monkeypatch.setattr(delimited, "_LOOKAHEAD", 100)
    rows = [list("abcd"), *(["1", str(i), text, "y"] for i in range(100_000 // len(text)))]
    csv.writer(out := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    assert cells_of(write(out.getvalue()), separator=separator) == rows


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("extra", ["plain", "two\nlines"])
@pytest.mark.parametrize("n_rows", [20, 9000])
def test_cells_come_back_as_they_were_written(write, rng, separator, quoting, extra, n_rows):
    rows = [list("abcd"), *rng.choice([*CELLS, extra], (n_rows, 4)).tolist()]
    csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    assert cells_of(write(out.getvalue())) == rows


@pytest.mark.parametrize("repeats", [2, 4000])
@pytest.mark.parametrize(
    "texts",
    [['"Hello', "plain"], ['"open', 'closed"'], ['"Big" deal', '5" disk'], ['"', "plain"]],
)
def test_lone_quotation_marks_among_tabs_are_text(write, read, texts, repeats):
    rows = [["x", "said", "y"], *[["1", texts[0], "a"], ["2", texts[1], "b"]] * repeats]
    content = "".join("\t".join(row) + "\n" for row in rows)
    assert cells_of(write(content, "t.tsv")) == rows
    assert "--quotes" in read(content, "t.tsv").notes[0]


@pytest.mark.parametrize("n_rows", [2, 4000])
def test_a_stray_mark_among_commas_names_the_option(read, n_rows):
    content = "said,y\n" + "p,a\nq,b\n" * n_rows + '"Big" deal,a\n'
    with pytest.raises(ValueError, match=rf"line {2 * n_rows + 2}: .*--no-quotes"):
        read(content)
    assert read(content, quotes=False).X["said"].iloc[-1] == '"Big" deal'


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("n_before", [2, 30000])
@pytest.mark.parametrize("marks", [['"open', 'closed"'], ['"', '"']])
@pytest.mark.parametrize("n_between", [0, 9000])
def test_two_lone_marks_swallow_no_rows(write, separator, n_before, marks, n_between):
    said = [*["p"] * n_before, marks[0], *["q"] * n_between, marks[1], "r"]
    rows = [["x", "said", "y"], *(["1", text, "a"] for text in said)]
    path = write("".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(
        ValueError, match=rf"line {n_before + 2}: a quotation.*--quotes.*--no-quotes"
    ):
        cells_of(path)
    assert cells_of(path, quotes=False) == rows
    assert len(cells_of(path, quotes=True)) == len(rows) - n_between - 1


@pytest.mark.parametrize("n_before", range(10915, 10928, 2))
def test_a_cell_of_two_lines_may_straddle_the_sample(write, n_before):
    rows = [
        ["x", "z", "y"],
        *[["1", "2", "a"]] * n_before,
        ["1", "2", "a\n" * 9 + "b"],
        list("12a"),
    ]
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    assert cells_of(write(out.getvalue())) == rows


@pytest.mark.parametrize("separator", " ,\t")
@pytest.mark.parametrize("repeats", [2, 4000])
@pytest.mark.parametrize("text", ['say "so" now', '5" disk', '"', 'a, "b", c', 'c:\\d "e"'])
def test_r_puts_a_backslash_before_a_quotation_mark(read, separator, repeats, text):
    said = [text, "plain"] * repeats
    escaped = (each.replace('"', '\\"') for each in said)
    rows = ([f'"{i + 1}"', f'"{each}"', str(i % 2)] for i, each in enumerate(escaped))
    data = read("".join(separator.join(r) + "\n" for r in [['"said"', '"y"'], *rows]), "t.txt")
    assert data.X["said"].tolist() == said
    assert "--quotes" in data.notes[0]


def test_a_backslash_may_end_a_quoted_cell(write):
    rows = [["folder", "y"], ["c:\\d\\", "a"], ['say \\"so', "b"]]
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    assert cells_of(write(out.getvalue())) == rows


def test_a_short_row_far_down_is_refused(read):
    with pytest.raises(ValueError, match="row 40002 has 2 cells, but row 1 has 3"):
        read("x,z,y\n" + "1,2,a\n3,4,b\n" * 20000 + "1,a\n" + "1,2,a\n" * 500)


def test_any_separator_can_be_given(read):
    content = "x:y\n" + "1:a\n2:b\n" * 3
    with pytest.raises(ValueError, match="--separator"):
        read(content)
    assert read(content, separator=":").y.tolist() == ["a", "b"] * 3
