"""Names that are given to a table's columns."""

import numpy as np
import pytest

from fastclf import workflow

NAMES, ROWS = ["y", "size", "town"], "a,1,Oslo\nb,9,Lima\n" * 6


@pytest.mark.parametrize(
    ("above", "end", "options"),
    [
        ("", "", {}),
        ("", ",", {}),
        ("A title\n\n", "", {}),
        ("Y,Size,Town\n", "", {}),
        ("p,q,r\n", "", {"header": True}),
        ("p,q,r\n", "", {"skip_rows": 1}),
    ],
)
def test_columns_take_the_names(write, above, end, options):
    path = write(above + ROWS.replace("\n", f"{end}\n"))
    data = workflow.read_data(path, names=NAMES, target="y", **options)
    assert ([name.lower() for name in data.columns], len(data.y)) == (NAMES, 12)


def test_a_first_row_of_new_words_is_data(write):
    assert len(workflow.read_data(write("p,q\n" + "r,a\ns,b\n" * 6), names=["x", "y"]).y) == 13


def test_an_array_takes_them_too():
    assert workflow.read_data(np.array([[1, 0], [5, 1]] * 6), names=["x", "y"]).numeric == ["x"]


def test_the_model_knows_them(write, caplog):
    model = workflow.train(workflow.read_data(write(ROWS), names=NAMES, target="y"), "logistic")
    caplog.clear()
    for text, names in [
        ("9,Lima\n1,Oslo\n", None),
        ("town,size\nLima,9\nOslo,1\n", None),
        ("Lima,9\nOslo,1\n", ["town", "size"]),
        ("town,size\nLima,9\nOslo,1\n", ["size", "town"]),
    ]:
        assert workflow.predict(model, write(text), names=names)["prediction"].tolist() == [
            "b",
            "a",
        ]
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        (ROWS, NAMES[:2], "--names has 2 names, but t.csv has 3 columns"),
        (ROWS, [*NAMES, "more"], "--names has 4 names, but t.csv has 3 columns"),
        (ROWS, ["y", "", "z"], "an empty name"),
        (ROWS, ["y", "z", "z"], "'z' more than once"),
        ("p,q,r\n" + ROWS, NAMES, "has names already: 'p'.*--header.*--no-header"),
        ("1 1:2\n0 1:3\n" * 6, NAMES, "LIBSVM format, which has no columns"),
    ],
    ids=range(6),
)
def test_names_that_do_not_fit_are_refused(write, text, names, message):
    with pytest.raises(ValueError, match=message):
        workflow.read_data(write(text), names=names)
