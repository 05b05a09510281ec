import csv
import errno
import io
import json
import re
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_wine

from fastclf import workflow
from fastclf.cli._main import main
from fastclf.io import load

MODELS = ["knn", "perceptron", "logistic", "linear-svm", "lda", "qda", "kda", "svm"]


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(90) % 3 // 2
    columns = {
        "id": np.arange(90),
        "size": np.where(rng.random(90) < 0.1, np.nan, (y + rng.normal(size=90)).round(2)),
        "kind": np.array(["P", "Q", "R"])[rng.integers(2, size=90) + y],
        "label": np.array(["fine", "fraud"])[y],
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    return pd.DataFrame(columns)


@pytest.fixture
def run(capsys):
    def command(line, status=0):
        found, (out, err) = main(line.split()), capsys.readouterr()
        assert found == status, err
        return out, err

    return command


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_predicts_as_the_library_does(frame, run, name):
    run(f"train t.csv --model {name} --save m")
    found = pd.read_csv(io.StringIO(run("predict m t.csv --proba --keep id")[0]))
    model = workflow.train("t.csv", name)
    assert list(found) == ["id", "prediction", "p(fine)", "p(fraud)"]
    assert found.prediction.tolist() == model.predict(frame).tolist()
    assert_allclose(found.iloc[:, 2:], model.predict_proba(frame), atol=1e-12)
    assert metrics.roc_auc_score(frame.label, found["p(fraud)"]) > 0.75


def test_a_new_process_predicts_the_same(frame, run, run_python):
    run("compare t.csv --models svm --save m")
    out = run_python("from fastclf.cli._main import main; main(['predict', 'm', 't.csv'])")
    assert out.split()[1:] == workflow.train("t.csv").predict(frame).tolist()


def test_columns_may_move_and_categories_be_new_but_none_may_be_missing(frame, run):
    run("train t.csv --model logistic -o m")
    expected = run("predict m t.csv --proba")[0]
    frame[["kind", "size"]].rename(columns=str.upper).to_csv("moved.csv", index=False)
    assert run("predict m moved.csv --proba")[0] == expected
    frame[:1].assign(kind="S").to_csv("new.csv", index=False)
    out, err = run("predict m new.csv")
    assert len(out.split()) == 2
    assert "new categories of kind" in err
    frame.drop(columns="size").to_csv("lacking.csv", index=False)
    assert "lacks the model's columns: 'size'" in run("predict m lacking.csv", 1)[1]


def test_a_frame_that_pandas_read_gives_the_commands_predictions(frame, run):
    codes = frame.kind.map({"P": 1.0, "Q": 2.0, "R": np.nan})
    frame.assign(kind=codes).rename(columns={"size": "size  m²"}).to_csv("t.csv", index=False)
    run("train t.csv --model logistic --categorical kind -o m")
    found = pd.read_csv(io.StringIO(run("predict m t.csv --proba")[0]))
    assert_allclose(found.iloc[:, 1:], load("m").predict_proba(pd.read_csv("t.csv")), atol=1e-12)


def test_a_blank_row_that_would_shift_the_predictions_is_named(frame, run, tmp_path):
    run("train t.csv --model lda -o m")
    (tmp_path / "new.csv").write_text("size,kind\n1,P\n\n2,Q\n")
    assert "no prediction for 1 blank row: row 3" in run("predict m new.csv")[1]


def test_a_failed_write_leaves_the_old_file(frame, run, tmp_path, monkeypatch):
    run("train t.csv --model lda -o m")
    (tmp_path / "old").write_text("kept")
    monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(errno.ENOSPC, "the disk is full")))
    for line in ("predict m t.csv -o old", "train t.csv --model lda -o old"):
        assert "old: the disk is full" in run(line, 1)[1]
    assert (tmp_path / "old").read_text() == "kept"
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "m", "old"}


def test_the_options_of_reading_reach_the_reader(frame, run, tmp_path):
    rows = frame.fillna(-9).to_csv(sep="\t", index=False)
    (tmp_path / "odd.json").write_text(f"1\t2\t3\t4\n{rows}5\t6\tP\tfine\n")
    options = "--format text --separator tab --no-quotes --skip-rows 1 --skip-footer 1 --missing -9"
    run(f"train odd.json --model lda -o odd {options} --no-units --no-row-names --spellings keep")
    run("train t.csv --model lda -o m")
    assert run(f"predict odd odd.json --proba {options}")[0] == run("predict m t.csv --proba")[0]


def test_files_without_a_header_go_by_position(frame, run):
    frame.to_csv("bare.csv", index=False, header=False)
    frame.iloc[:1, :3].to_csv("one.csv", index=False, header=False)
    run("train bare.csv --model lda -o m")
    assert run("predict m one.csv")[0].split() == run("predict m bare.csv")[0].split()[:2]


@pytest.mark.parametrize("name", ["lda", "svm"])
def test_a_libsvm_file_may_use_other_indices_than_training(frame, run, tmp_path, name):
    dump_svmlight_file(*load_wine(return_X_y=True), "wine.svm", zero_based=False)
    run(f"train wine.svm --model {name} -o m")
    (tmp_path / "new.svm").write_text((tmp_path / "wine.svm").read_text().replace("\n", " 99:5\n"))
    out, err = run("evaluate m new.svm --json")
    assert json.loads(out)["accuracy"] > 0.95
    assert "ignored 1 feature" in err


@pytest.mark.parametrize("name", ["logistic", "knn"])
def test_evaluate_finds_the_cheapest_threshold_and_saves_it(frame, run, name):
    run(f"train t.csv --model {name} -o m")
    found = json.loads(run("evaluate m t.csv --cost-fn 8 --save tuned --json")[0])
    truth, scores = frame.label == "fraud", load("m").predict_proba(frame)[:, 1]

    def cost(called):
        return np.mean(8 * (truth & ~called) + (~truth & called))

    cheapest = min(cost(scores >= threshold) for threshold in scores)
    assert found["best"]["cost"] == pytest.approx(cheapest)
    assert cost(load("tuned").predict(frame) == "fraud") == pytest.approx(cheapest)
    given = run(f"predict m t.csv --threshold {found['best']['threshold']}")[0]
    assert given == run("predict tuned t.csv")[0]
    predicted = load("m").predict(frame)
    assert found["confusion_matrix"] == metrics.confusion_matrix(frame.label, predicted).tolist()
    assert_allclose(found["recall"], metrics.recall_score(frame.label, predicted, average=None))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert "best threshold" in run("evaluate m t.csv")[0]


def test_a_budget_goes_from_the_file_to_the_saved_model(frame, run):
    line = "compare t.csv --models logistic,lda --group id --max-fpr 0.2 --save m --json"
    found = json.loads(run(line)[0])
    assert found["operating_point"]["fpr"] <= 0.2
    assert (found["metric"], found["group"]) == ("auc", "id")
    assert load("m").threshold == found["operating_point"]["threshold"]
    assert len(run("predict m t.csv")[0].splitlines()) == 91
    best = json.loads(run("evaluate m t.csv --min-recall 0.9 --group id --save m --json")[0])[
        "best"
    ]
    called = load("m").predict(frame[frame.label == "fraud"]) == "fraud"
    assert called.mean() == best["tpr"] >= 0.9


def test_labels_stay_text_everywhere(frame, run, tmp_path):
    labels = np.array(["<b>x</b>", "=1+1", "\x1b[2J$^\u200c$"])[np.arange(90) % 3]
    frame.assign(label=labels, size=np.arange(90) % 3).to_csv("t.csv", index=False)
    printed = run("compare t.csv --models svm,perceptron --cv 2 --save m --report r.html")
    assert "\x1b" not in "".join([*printed, *run("evaluate m t.csv")])
    run("predict m t.csv -o out.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines())]
    assert cells[1:4] == ["<b>x</b>", "'=1+1", "\\x1b[2J$^\u200c$"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert re.findall(r'src="(\w+):', page) == ["data"] * 11


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare t.csv --target price", "no column 'price'"),
        ("compare t.csv --models forest", "no model 'forest'"),
        ("compare t.csv --set depth=3", "the parameter 'depth'"),
        ("compare t.csv --set svm.C=-1", "'C' parameter"),
        ("compare t.csv --cv leave-90-out", "cannot leave 90 out of 90 rows"),
        ("compare t.csv --splits 9", "--splits samples the splits of"),
        ("compare t.csv --set class_weight={1:5}", "use --balanced"),
        ("compare t.csv --group ward", "no column 'ward'"),
        ("train t.csv --time kind -o m", "is no time"),
        ("train t.csv --group label -o m", "'label' is the target"),
        ("compare t.csv --max-fpr 5", "--max-fpr"),
        ("train t.csv --min-recall nan -o m", "--min-recall"),
        ("compare t.csv --target kind --min-precision 0.9", "needs two classes, and there are 3"),
        ("compare t.csv --report absent/r.html", "folder does not exist"),
        ("train t.csv --save t.csv", "uses it for something else"),
        ("predict t.csv t.csv", "not a model"),
        ("evaluate absent t.csv", "No such file"),
    ],
)
def test_a_mistake_gets_one_line(frame, run, line, cause):
    out, err = run(line, 1)
    assert (out, err.count("error:")) == ("", 1)
    assert cause in err.splitlines()[-1]


def test_names_and_text_are_options(frame, run):
    said = frame["label"].map({"fine": "all is well", "fraud": "send it now"}) + frame["id"].map(
        " n{}".format
    )
    frame[["label"]].assign(said=said).to_csv("said.csv", index=False, header=False)
    assert "text: said" in run("train said.csv --names y,said --target y --text said -o m")[1]
    assert run("predict m said.csv")[0].split()[1:] == frame["label"].tolist()
