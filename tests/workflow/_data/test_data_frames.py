"""A data frame serves wherever a file does, and a model takes one with or without names."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclf import io, workflow


@pytest.fixture
def frame(rng):
    size, town = rng.normal(size=60).round(2), rng.choice(["Oslo", "Lima", None], 60)
    columns = {"id": [f"c{i}" for i in range(60)], "town": town}
    columns |= {"y": np.where(size + (town == "Oslo") > 0, "yes", "no"), "size": size}
    columns |= {"age": np.where(size > 1, np.nan, rng.integers(20, 30, 60))}
    return pd.DataFrame(columns, index=rng.permutation(60) * 2)


@pytest.fixture(params=["pandas", "nullable", "objects", "polars"])
def convert(request):
    if request.param == "polars":
        return pytest.importorskip("polars").from_pandas
    kinds = {"nullable": pd.DataFrame.convert_dtypes, "objects": lambda own: own.astype(object)}
    return kinds.get(request.param, pd.DataFrame.copy)


def train(source, **options):
    return workflow.train(workflow.read_data(source, **options), "logistic", params={"C": 1.0})


def test_a_frame_gives_what_its_file_does(frame, convert, write):
    path, given = write(frame.to_csv(index=False)), convert(frame)
    found, expected = (workflow.read_data(source, target="y") for source in (given, path))
    assert found.describe()[1:] == expected.describe()[1:]
    model = train(given, target="y")
    probabilities = workflow.predict(train(path, target="y"), path, probabilities=True).iloc[:, 1:]
    assert_allclose(workflow.predict(model, given, probabilities=True).iloc[:, 1:], probabilities)
    assert_allclose(model.predict_proba(given), probabilities)
    assert workflow.evaluate(model, given).to_dict() == workflow.evaluate(model, path).to_dict()


def test_compare_and_train_take_frames(frame, convert):
    given = convert(frame[["size", "town", "y"]])
    result = workflow.compare(given[:40], test=given[40:], models="logistic")
    accuracy = workflow.evaluate(workflow.train(given[:40], "logistic"), given[40:]).to_dict()
    assert result.to_dict()["models"][0]["accuracy"] == accuracy["accuracy"] > 0.8


def test_predictions_line_up_with_a_frame(frame):
    before, model = frame.copy(), train(frame, target="y")
    found = workflow.predict(model, frame, keep=["id", "age"])
    pd.testing.assert_frame_equal(found[["id", "age"]], frame[["id", "age"]])
    assert_array_equal(found["prediction"], model.predict(frame))
    pd.testing.assert_frame_equal(frame, before)


def test_every_type_of_column_means_the_same_to_the_model(rng):
    n = rng.integers(4, size=40)
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(n).remove_categories(3),
            "band": pd.cut(n, 2),
            "flag": n > 1,
            "wait": pd.to_timedelta(n, unit="min"),
            "mixed": [[1.234, "2,5", None, 7][i] for i in n],
            "day": pd.Timestamp("2024-05-01") + pd.to_timedelta(n, unit="D"),
            "date": [dt.date(2024, 5, 1 + i) for i in n],
            "thin": pd.arrays.SparseArray(n * (n > 2)),
            "y": n % 2 == 0,
        }
    )
    data = workflow.read_data(frame, categorical="day", positive=False)
    assert data.categorical == ["code", "band", "flag", "day"]
    assert (data.left_out, data.positive) == ({"date": "dates"}, False)
    assert_array_equal(data.X["wait"], 60 * n)
    assert_array_equal(data.X["mixed"], np.array([1.234, 2.5, np.nan, 7])[n])
    model = workflow.train(data, "logistic")
    assert_allclose(model.predict_proba(frame), model.predict_proba(data.X))
    assert_array_equal(model.predict(frame), frame["y"], strict=True)
    assert (
        model.score(frame, frame["y"]) == workflow.evaluate(model, frame).to_dict()["accuracy"] == 1
    )


@pytest.mark.parametrize(
    "columns",
    [["id", "town", "y", "size", "age"], ["id", "town", "size", "age"], ["town", "size", "age"]],
)
@pytest.mark.parametrize("header", [True, False])
def test_a_loaded_model_takes_columns_by_position(frame, write, tmp_path, columns, header):
    io.save(train(write(frame.to_csv(index=False, header=header)), target=3), tmp_path / "m")
    model, cells = io.load(tmp_path / "m"), frame[columns].to_numpy()
    expected = train(frame, target="y").predict_proba(frame)
    nameless = pd.DataFrame(cells).infer_objects()
    for X in (cells, nameless, nameless.add_prefix("column_"), frame[columns]):
        assert_allclose(model.predict_proba(X), expected)
        assert_allclose(workflow.predict(model, X, probabilities=True).iloc[:, 1:], expected)
    assert_allclose(model.predict_proba(cells.tolist()), expected)
    with pytest.raises(ValueError, match=r"2 columns.*5 of training, or 4 without .*3 in use"):
        model.predict(cells[:, :2])


def test_a_frames_integer_labels_come_before_positions(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 3)))
    frame[1] = frame[0] > 0
    model = train(frame, target=1)
    expected = model.predict_proba(frame)
    assert_array_equal(model.predict(frame), frame[1])
    for X in (frame.drop(columns=1), frame[[2, 0]], pd.DataFrame(frame[[0, 2]].to_numpy())):
        assert_allclose(model.predict_proba(X), expected)


def test_years_are_names(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=[2020, 2021]).assign(y=[0, 1] * 20)
    with pytest.raises(ValueError, match="lacks the columns '2020'"):
        train(frame).predict(pd.DataFrame([[1, 2]], columns=[2021, 2022]))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (pd.DataFrame({"x": [], "y": []}), ValueError, "the data frame has no rows"),
        (pd.DataFrame({"y": [0, 1]}), ValueError, r"has only one column\.$"),
        (pd.Series([0, 1]), TypeError, "not this Series"),
        ({"x": [1], "y": [0]}, TypeError, "a path, a data frame .* not this dict"),
    ],
)
def test_what_is_no_table_is_refused(source, error, message):
    with pytest.raises(error, match=message):
        workflow.read_data(source)
