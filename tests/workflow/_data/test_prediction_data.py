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


def test_a_single_column_keeps_its_decimal_commas(trained, predict):
    model = trained("x;y\n" + "1,1;a\n1,9;b\n" * 6)
    assert predict(model, "x\n1,1\n1,9\n") == predict(model, "1,1\n1,9\n") == ["a", "b"]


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
