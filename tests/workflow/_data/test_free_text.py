"""Columns of free text, against scikit-learn's own pipeline."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastclf import io, workflow
from fastclf._tables import encoders

WORDS = ["Free", "prize", "call,", "café", '"now"', "lunch\n", "today", "meeting", "notes", "ok"]


@pytest.fixture
def frame(rng):
    spam = rng.random(80) < 0.5
    said = [
        " ".join([*rng.choice(WORDS[4 * (1 - s) :][:6], 5), f"w{i}"]) for i, s in enumerate(spam)
    ]
    columns = {"said": said, "size": rng.normal(size=80).round(2), "by": rng.choice(list("pq"), 80)}
    return pd.DataFrame(columns | {"subject": said[::-1], "y": np.where(spam, "spam", "ham")})


def test_a_saved_model_equals_scikit_learns_pipeline(frame, write, tmp_path):
    data = workflow.read_data(write(frame[:60].to_csv(index=False)), text=["said", 4])
    assert "text: said, subject" in data.describe()
    io.save(workflow.train(data, "logistic", params={"C": 10, "tol": 1e-10}), tmp_path / "m")
    steps = [(StandardScaler(), ["size"]), (OneHotEncoder(), ["by"])]
    steps += [(TfidfVectorizer(), name) for name in data.text]
    reference = make_pipeline(make_column_transformer(*steps), LogisticRegression(C=10, tol=1e-10))
    new, model = frame[60:].copy(), io.load(tmp_path / "m")
    new.loc[60, "said"] = None
    expected = reference.fit(frame[:60], frame["y"][:60]).predict_proba(new.fillna(""))
    assert_allclose(model.predict_proba(new), expected, atol=1e-5)
    found = workflow.predict(model, write(new.to_csv(na_rep="NA"), "new.csv"), probabilities=True)
    assert_allclose(found.iloc[:, 1:], model.predict_proba(new))


def test_a_model_of_one_text_takes_a_list_of_them(frame):
    model = workflow.train(workflow.read_data(frame[["said", "y"]], text="said"), "logistic")
    for texts in (frame.said, frame.said.tolist(), frame.said.to_numpy(str)):
        assert_allclose(model.predict_proba(texts), model.predict_proba(frame))


@pytest.mark.parametrize("options", [{"cv": 4}, {"cv": "leave-20-out", "splits": 2}], ids=str)
def test_no_split_learns_the_words_of_its_held_out_rows(frame, monkeypatch, options):
    learn, sizes = encoders.learn_words, []
    monkeypatch.setattr(encoders, "learn_words", lambda own: sizes.append(len(own)) or learn(own))
    data = workflow.read_data(frame[["said", "y"]], text="said")
    result = workflow.compare(data, models=["logistic", "lda"], **options).to_dict()
    assert [model["accuracy"] > 0.9 for model in result["models"]] == [True, True, False]
    assert max(sizes[:-1]) <= 61  # The last is the kept model's.


@pytest.mark.parametrize("header", [True, False])
def test_a_file_of_just_messages_gets_a_prediction_for_each(frame, write, header):
    model = workflow.train(workflow.read_data(frame[["said", "y"]], text=1), "lda")
    path = write(frame[["said"]].to_csv(index=False, header=header))
    assert workflow.predict(model, path)["prediction"].tolist() == model.predict(frame).tolist()


def test_a_split_may_have_no_word():
    encoder = encoders.TableEncoder([], [], text=["t"]).fit(pd.DataFrame({"t": ["", "a"]}))
    assert encoder.transform(pd.DataFrame({"t": ["new words"]})).toarray().tolist() == [[0]]


def test_text_that_is_left_out_names_the_option(frame):
    assert "--text" in str(workflow.read_data(frame))
    with pytest.raises(ValueError, match=r"said \(free text\)\. --text"):
        workflow.read_data(frame[["said", "y"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [("by", "'by' has no word"), ("y", "is the target"), ("nope", "has no column 'nope'")],
)
def test_a_column_that_cannot_be_text_is_refused(frame, text, message):
    with pytest.raises(ValueError, match=message):
        workflow.read_data(frame, text=text)
