"""A sparse linear model of many classes predicts alike in each of its forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastclf.svm import SVC
from fastclf.svm._predict import linear_decision_function
from fastclf.svm._predict.decision_function import KernelDecision


@pytest.mark.parametrize(("stored", "by_vectors"), [(2, False), (20, True)])
def test_large_hyperplanes_are_never_made_dense(monkeypatch, stored, by_vectors):
    X = sparse.random_array((200, 2000), density=stored / 2000, format="csr", rng=0)
    model = SVC(kernel="linear", decision_function_shape="ovo")
    expected = model.fit(X, np.arange(200) % 20).decision_function(X)
    monkeypatch.setattr(linear_decision_function, "_DENSE_WEIGHTS", 100)
    decision = model.fit(X, np.arange(200) % 20)._decision
    assert isinstance(decision, KernelDecision) == by_vectors
    assert by_vectors or all(map(sparse.issparse, decision._factors))
    assert_allclose(model.decision_function(X), expected, atol=1e-12)
    assert_allclose((X @ model.coef_.T).toarray() + model.intercept_, expected, atol=1e-12)
