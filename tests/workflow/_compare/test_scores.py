import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fastclf.workflow._compare.scores import overall_figures


def test_mean_f1_counts_a_class_that_is_only_predicted():
    assert overall_figures(np.array([[1, 1], [0, 0]]), None)["f1"] == pytest.approx(1 / 3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=9))
def test_mean_f1_is_scikit_learns_macro_average(pairs):
    true, called = zip(*pairs, strict=True)
    found = overall_figures(metrics.confusion_matrix(true, called, labels=range(4)), None)["f1"]
    assert found == pytest.approx(metrics.f1_score(true, called, average="macro"))
