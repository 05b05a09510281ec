"""A file at prediction: what training settled serves, and every row gets an answer."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose

from fastclf import io, workflow

CREDIT = "credit,income,y\n" + "Good,35,a\nPoor,32,b\nAverage,38,c\n" * 6


@pytest.fixture
def trained(write, tmp_path):
    def run(content, name="train.csv", **options):
        data = workflow.read_data(write(content, name), **options)
        io.save(workflow.train(data, "logistic"), tmp_path / "m")
        return io.load(tmp_path / "m")

    return run


@pytest.fixture
def predict(write):
    def run(model, content, name="new.csv", **options):
        return workflow.predict(model, write(content, name), **options).prediction.tolist()

    return run


def salaries(form):
    rows = (
        (form.format(k), i % 3, "gold" if k > 60 else "basic") for i, k in enumerate(range(20, 99))
    )
    return "".join(f"{pay}\t{years},5\t{tier}\n" for pay, years, tier in rows)


@pytest.mark.parametrize("header", ["", "pay\tyears\ttier\n"])
@pytest.mark.parametrize(("form", "options"), [("{}.500", {"decimal": ","}), ("{}500", {})])
def test_the_decimal_mark_of_training_serves(trained, predict, caplog, header, form, options):
    model, header = trained(header + salaries(form), **options), header.replace("\ttier", "")
    assert predict(model, header + "95.500\t2\n") == ["gold"]
    assert "as in training (--decimal" in caplog.text
    assert predict(model, header + "95.500\t2\n", decimal=".") == ["basic"]
    assert predict(model, header + "95.500\t2.5\n") == ["basic"]  # This file proves its own mark.


def test_lines_without_a_header_may_end_with_a_separator(trained, predict):
    assert predict(trained(CREDIT), "Poor,32,b,\nGood,35,a,\n") == ["b", "a"]


def test_a_single_column_keeps_its_decimal_commas(trained, predict):
    model = trained("x;y\n" + "1,1;a\n1,9;b\n" * 6)
    assert predict(model, "x\n1,1\n1,9\n") == predict(model, "1,1\n1,9\n") == ["a", "b"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_frame_of_strings_is_read_with_the_mark_of_training(trained, dtype):
    model = trained("pay\tyears\ttier\n" + salaries("{}.500"), decimal=",")
    texts = pd.DataFrame({"Years": ["2,5", None, "?"], "pay": ["95.500", "21.500", "70.500"]})
    numbers = pd.DataFrame({"pay": [95500, 21500, 70500], "years": [2.5, np.nan, np.nan]})
    expected, given = model.predict_proba(numbers), texts.astype(dtype)
    assert_allclose(model.predict_proba(given), expected)
    assert_allclose(model.predict_proba(texts.to_numpy()[:, ::-1]), expected)
    pd.testing.assert_frame_equal(given, texts.astype(dtype))
    assert sklearn.clone(model).fit(given, list("aba")).encoder_.fill_.tolist() == [70500, 2.5]


def test_a_typed_number_among_strings_keeps_its_value(trained):
    model = trained("x;y\n" + "4,2;a\n4000,5;b\n" * 6)
    assert model.predict(pd.DataFrame({"x": [4.241, "4.241"]})).tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="row 2, column 'x': 'many' is not a number"):
        model.predict(pd.DataFrame({"x": ["1", "many"]}))


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize("header", ["", "city\n"])
def test_a_single_column_keeps_its_spaces_and_commas(trained, predict, header, first_release):
    model = trained("city,y\n" + 'New York,a\nNew,b\nLas Vegas,c\n"Paris, Texas",d\n' * 6)
    model.set_params(settled=None if first_release else model.settled)
    assert predict(model, header + "New York\nLas Vegas\n", "new.txt") == ["a", "c"]
    assert predict(model, header + "Paris, Texas\n", "new.txt") == ["d"]
    assert predict(model, "city y\nNew b\n", "new.txt") == ["b"]


def test_an_unknown_value_of_a_single_column_is_not_split(trained, predict, caplog):
    predict(trained("city,y\n" + "York,a\nNew,b\n" * 6), "New York\n", "new.txt")
    assert "match no known one: 'New York'" in caplog.text


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize("name", ["new.parquet", "new.xlsx"])
@pytest.mark.parametrize("options", [{}, {"positive": 1}], ids=str)
def test_integer_classes_match_labels_stored_as_strings(
    trained, write, first_release, name, options
):
    model = trained("x,y\n" + "1,1\n5,2\n9,1000\n" * 6, **options)
    model.set_params(settled=None if first_release else model.settled)
    labels = {
        "x": [1, 1, 5, 9, 9, 1, 1, 1],
        "y": ["1", "1.0", "2", "1e3", "1,000", "2", "NA", "?"],
    }
    assert workflow.evaluate(model, write(labels, name)).to_dict()["accuracy"] == 5 / 6


def test_a_class_called_na_is_scored(trained, write):
    columns = {"x": [1, 9] * 6, "y": ["NA", "EU"] * 6}
    model = trained(columns, "t.parquet")
    assert workflow.evaluate(model, write(columns, "t.parquet")).confusion_matrix.trace() == 12


def test_a_columns_kind_is_that_of_training(trained, predict):
    model = trained("code,y\n" + "007,a\n7,b\nx,c\n2.10,d\n2.1,e\n" * 6, categorical="code")
    assert predict(model, "code\n7\n007\n2.10\n2.1\n") == ["b", "a", "d", "e"]


def test_the_separator_and_the_gaps_of_training_serve(trained, predict):
    model = trained("x:z:y\n" + "1:0:a\n9:1:b\n9:0:b\n" * 6, separator=":", missing=-999)
    assert predict(model, "x:z\n-999:0\n1:0\n") == ["b", "a"]
    assert model.predict(pd.DataFrame({"x": [-999, 1], "z": [0, 0]})).tolist() == ["b", "a"]


def test_a_model_that_learnt_a_durations_ticks_keeps_getting_them(trained, predict):
    model = trained("wait,y\n" + "1000,a\n9000,b\n" * 6).set_params(settled=None)
    waits = {"wait": pa.array([1000, 9000], pa.duration("ms"))}
    assert predict(model, waits, "new.parquet") == ["a", "b"]


@pytest.mark.parametrize("header", ["credit,income\n", ""])
@pytest.mark.parametrize("last", ["Average,38", "Total,105", "Mean,", ",", "Poor,", "\nNew,"])
def test_every_row_that_could_be_data_is_predicted(trained, predict, header, last):
    found = predict(trained(CREDIT), f"{header}Good,35\nPoor,32\n{last}\n")
    assert (found[:2], len(found)) == (["a", "b"], 3)


@pytest.mark.parametrize("first", [",", "Good,", "New,", "?,?"])
@pytest.mark.parametrize("header", ["credit,income\n", ""])
def test_a_first_row_with_gaps_is_predicted(trained, predict, header, first):
    found = predict(trained(CREDIT), f"{header}{first}\nGood,35\nPoor,32\nGood,35\n")
    assert found[1:] == ["a", "b", "a"]


def test_an_empty_row_is_predicted_from_the_fill_values(trained, write, caplog):
    model = trained(CREDIT)
    found = workflow.predict(model, write("credit,income\nGood,35\n,\n"), probabilities=True)
    filled = model.predict_proba(pd.DataFrame({"credit": [""], "income": [35]}))
    assert_allclose(found.iloc[1:, 1:], filled)
    assert "1 row of gaps from the fill values: row 3" in caplog.text


def test_rows_that_cannot_be_data_are_skipped(trained, predict):
    content = "Applicants\n\ncredit,income\nGood,35\nPoor,32\n\nSource: the bank\n"
    assert predict(trained(CREDIT), content) == ["a", "b"]


def test_only_a_category_that_training_lacked_is_new(trained, predict, caplog):
    content = "town,y\n" + "".join(f"t{i % 150},{i % 2}\n" for i in range(600))
    for model in (trained(content).set_params(settled=None), trained(content)):
        predict(model, content)
        assert "new categories" not in caplog.text
    predict(model, "town\nt149\nT3\nelsewhere\n")
    assert caplog.messages[-1].endswith("match no known one: 'elsewhere'")


def test_a_kept_identifier_keeps_its_digits(trained, write):
    keys = [2**62 + 1, None]
    path = write({"key": keys, "credit": ["Good"] * 2, "income": [1, 2]}, "new.parquet")
    assert workflow.predict(trained(CREDIT), path, keep="key").key.tolist() == [str(keys[0]), ""]


@pytest.mark.parametrize(
    "options", [{"negative": "normal"}, {"positive": ["scan", "flood"]}, {}], ids=str
)
def test_score_takes_the_files_labels_as_evaluate_does(trained, write, rng, options):
    codes = np.arange(90) % 3
    frame = pd.DataFrame({"x": codes + rng.normal(0, 0.4, 90)})
    frame["y"] = np.array(["normal", "scan", "flood"])[codes]
    model = trained(frame.to_csv(index=False), **options)
    sides = [0, 1, 1] if options else [0, 1, 2]
    names = model.predict(pd.DataFrame({"x": [-0.5, 1, 2.5]}))
    expected = np.mean((model.predict(frame) == names[np.array(sides)[codes]])[1:])
    frame.loc[0, "y"], frame.loc[3, "y"] = None, "NORMAL "
    assert model.score(frame, frame.y) == expected > 0.7
    assert (
        workflow.evaluate(model, write(frame.to_csv(index=False))).to_dict()["accuracy"] == expected
    )
    assert model.score(frame, model.predict(frame)) == 1
    refitted = sklearn.clone(model).fit(frame[4:], frame.y[4:])
    assert refitted.classes_.tolist() == model.classes_.tolist()


@pytest.mark.parametrize("content", [CREDIT, "1 1:2 3:4\n0 1:3 3:5\n" * 6], ids=["csv", "libsvm"])
def test_scikit_learns_output_setting_changes_nothing(write, tmp_path, content):
    path = write(content, "t.txt")
    expected = workflow.predict(workflow.train(path, "lda"), path, probabilities=True)
    with sklearn.config_context(transform_output="pandas"):
        found = workflow.predict(workflow.train(path, "lda"), path, probabilities=True)
        workflow.compare(path, models=["lda"], cv=2).write_report(tmp_path / "r.html")
    pd.testing.assert_frame_equal(found, expected)
