import html
import re

import numpy as np
import pytest

from fastclf.workflow import compare
from fastclf.workflow._compare.grids import settings_text


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr("fastclf.workflow._report.html._DPI", 20)

    def write(result):
        result.write_report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def test_the_questions_are_answered_in_order_and_the_users_text_stays_text(traffic, dataset, page):
    frame = traffic.rename(columns={"signal": "<i>$x^$"}).replace({"quiet": "<script>"})
    result = compare(dataset(frame, negative="normal"), models="perceptron", max_fpr=0.05, cv=3)
    text, model = page(result), result.fit_best()
    kept = settings_text({"average": model.classifier_.average})
    answers = [html.unescape(own) for own in re.findall(r'class="answer">(.*?)<', text)]
    assert answers[0].startswith(f"perceptron with {kept}: AUC {result.best.auc:.4f} (95% interval")
    assert answers[1].startswith(f"Threshold {model.threshold!r} on p(not normal)")
    assert answers[2].startswith("perceptron leans most on <i>$x^$")
    wrong = (result.operating_point.fp + result.operating_point.fn) / 400
    assert answers[3] == f"perceptron is wrong on {wrong:.1%} of the held-out rows."
    shown, *folded = text.split("<details>")
    for title in ("Thresholds", "Precision against recall", "Calibration", "Original labels"):
        assert f"<h3>{title}</h3>" in shown
    assert "Discriminant projection" in folded[-1]
    assert "&lt;script&gt;" in shown
    assert not re.search("<script|<i>|cannot be drawn", text)


def test_many_classes_and_a_class_that_training_lacks(traffic, dataset, save_frame, page):
    frame = traffic.assign(label=np.digitize(traffic.signal, np.arange(-1, 4, 0.5)))
    new = save_frame(frame[300:].assign(label=lambda f: f.label.replace(0, 99)), "new.csv")
    text = page(compare(dataset(frame[:300]), models="lda", test=new, params={"shrinkage": 0}))
    assert "Answering only when sure" in text
    assert '<td class="text">99</td>' in text
    assert "cannot be drawn" not in text
