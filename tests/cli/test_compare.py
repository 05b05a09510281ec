import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

import fastclf
from fastclf.cli._main import main

FIXED = ["--models", "svm", "--set", "C=1", "--set", "gamma=scale"]
TWO_CLASSES = b"1 1:1 2:0.5\n-1 1:-1 2:0.5\n" * 10


def accuracies(output):
    rows = [line.split() for line in output.split("\n\n")[0].splitlines()[1:]]
    return {row[1]: float(row[2]) for row in rows}


def reference(scaler, X, y):
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    return cross_val_score(make_pipeline(scaler, SVC()), X, y, cv=folds).mean()


def run_module(*args, root=Path(fastclf.__file__).parents[1]):
    command = [sys.executable, "-m", "fastclf", *args]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


@pytest.fixture
def compare(tmp_path, capsys):
    def run(content, name="data.svm"):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        return main(["compare", str(tmp_path / name), *FIXED]), *capsys.readouterr()

    return run


def test_digits_are_ranked_with_libsvms_accuracies(capsys):
    assert main(["compare", "--cv", "2", "--set", "svm.C=1", "--set", "svm.gamma=scale"]) == 0
    out, err = capsys.readouterr()
    assert "digits: 1,797 rows, 64 features, 10 classes" in err
    found = accuracies(out)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    X, y = load_digits(return_X_y=True)
    assert found["svm"] == pytest.approx(reference(StandardScaler(), X, y), abs=0.002)
    assert all(
        found[name] > 0.9 for name in ["knn", "perceptron", "logistic", "linear-svm", "lda", "kda"]
    )
    assert found["majority"] == pytest.approx(np.bincount(y).max() / len(y), abs=0.002)


@pytest.mark.parametrize(("name", "pack"), [("wine.svm", bytes), ("wine.svm.gz", gzip.compress)])
def test_a_file_gives_libsvms_accuracy(compare, tmp_path, name, pack):
    X, y = load_wine(return_X_y=True)
    dump_svmlight_file(X, y, str(tmp_path / "plain"), zero_based=False)
    status, out, err = compare(pack((tmp_path / "plain").read_bytes()), name)
    assert status == 0
    assert "178 rows, 13 features, 3 classes" in err
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(make_pipeline(MaxAbsScaler(), SVC()), X, y, cv=folds)
    assert accuracies(out)["svm"] == pytest.approx(np.mean(predicted == y), abs=1e-4)


def test_json_is_one_object(tmp_path, capsys):
    (tmp_path / "data.svm").write_bytes(TWO_CLASSES * 6)
    closed = ["--models", "knn", "--set", "n_neighbors=3", "--no-scale", "--cv", "leave-60-out"]
    assert main(["compare", str(tmp_path / "data.svm"), "--json", *closed]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], found["features"], found["classes"]) == (120, 2, [-1, 1])
    best = found["models"][0]
    assert (best["name"], best["n_splits"]) == ("knn", "9.66149e+34")
    assert best["accuracy"] == pytest.approx(1)


def test_a_huge_feature_index_costs_nothing(compare):
    status, out, _ = compare(TWO_CLASSES.replace(b" 2:", b" 2000000000:"))
    assert status == 0
    assert accuracies(out)["svm"] == 1


def test_a_rare_class_gets_a_warning_of_one_line(compare):
    status, _, err = compare(TWO_CLASSES + b"7 1:3\n7 1:4\n")
    assert status == 0
    assert err.count("'7' (2 rows)") == 1
    assert all(line.startswith("fastclf: ") for line in err.splitlines())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.svm", None, "No such file"),
        ("empty.svm", b"", "is empty"),
        ("table.svm", b"a,b,label\n1,2,yes\n", "not in LIBSVM format"),
        ("labels.svm", b"1\n2\n", "no features"),
        ("one.svm", b"1 1:1\n1 1:2\n", "only one class"),
        ("prices.svm", b"0.5 1:1\n1.7 1:2\n", "continuous"),
        ("nan.svm", TWO_CLASSES + b"1 1:nan\n", "NaN"),
        ("short.svm", b"1 1:1\n2 1:2\n", "too few rows"),
        ("cut.svm.gz", gzip.compress(TWO_CLASSES, mtime=0)[:-12], "damaged"),
        ("bad.svm.gz", b"\x1f\x8b" + TWO_CLASSES, "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_that_names_the_cause(compare, name, content, cause):
    status, out, err = compare(content, name)
    assert (status, out) == (1, "")
    assert err.count("error:") == 1
    assert err.splitlines()[-1].startswith("fastclf: error:")
    assert cause in err.splitlines()[-1]


def test_control_characters_do_not_reach_the_terminal(compare):
    _, _, err = compare(None, "\x1b[2J.svm")
    assert "\x1b" not in err
    assert r"\x1b[2J.svm" in err


def test_an_unknown_option_gets_one_line():
    result = run_module("compare", "--fast")
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "--fast" in result.stderr


def test_version():
    assert run_module("--version").stdout == f"fastclf {fastclf.__version__}\n"


def test_compiling_is_announced_once_and_only_with_an_empty_cache(
    tmp_path, fresh_install, monkeypatch
):
    for name, value in fresh_install.items():
        monkeypatch.setenv(name, str(value))
    path = tmp_path / "data.svm"
    path.write_bytes(TWO_CLASSES)
    cold, warm = (run_module("compare", path, "--models", "lda", root=tmp_path) for _ in range(2))
    assert (cold.returncode, warm.returncode) == (0, 0)
    assert cold.stderr.count("compiling for") == 1
    assert "compiling for" not in warm.stderr
    assert accuracies(cold.stdout) == accuracies(warm.stdout)
