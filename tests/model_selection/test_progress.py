"""With `verbose`, every tool shows a bar that fills, and then names its method."""

import contextlib
import re

import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier

from fastclf.calibration import CalibratedClassifierCV
from fastclf.model_selection import learning_curve
from fastclf.model_selection._engine import run
from tests.model_selection.tools import TOOLS
from tests.model_selection.toys import Centroids, blobs

MODELS = {
    "update": (Centroids(), {"bias": [0, 0.5, 1]}),
    "refit": (LogisticRegression(), {"C": [0.1, 1, 10]}),
}


@pytest.mark.parametrize("name", TOOLS)
@pytest.mark.parametrize("method", MODELS)
def test_a_bar_and_the_method_are_shown_only_when_asked(name, method, capsys):
    assert TOOLS[name](*MODELS[method], *blobs(120, 2), cv=2)[0] == method
    assert capsys.readouterr() == ("", "")
    TOOLS[name](*MODELS[method], *blobs(120, 2), cv=2, verbose=1)
    out, err = capsys.readouterr()
    assert bool(out) == name.startswith("Halving")  # It lists its rounds, as in scikit-learn.
    assert "100%" in err
    ((refitted, total),) = re.findall(rf"Method: {method} \((\d+) of (\d+) models", err)
    assert refitted == (total if method == "refit" else "0")


def _incremental():
    model = SGDClassifier(random_state=0)
    learning_curve(model, *blobs(120), exploit_incremental_learning=True, verbose=1)


JOBS = {
    **{n: lambda n=n: TOOLS[n](*MODELS["update"], *blobs(120, 2), cv=2, verbose=1) for n in TOOLS},
    "ensemble": lambda: CalibratedClassifierCV(Centroids(), verbose=1).fit(*blobs()),
    "incremental": _incremental,
}


@pytest.mark.parametrize("name", JOBS)
def test_the_work_itself_fills_each_bar(name, monkeypatch):
    bars = []

    @contextlib.contextmanager
    def record(shown, _, total):
        shares = []
        if shown:
            bars.append(shares)
        yield lambda done: shares.append(done / total)

    monkeypatch.setattr(run, "progress_bar", record)
    JOBS[name]()
    assert bars
    for *by_work, _ in bars:
        assert by_work == sorted(by_work)
        assert by_work[-1] == pytest.approx(1)
