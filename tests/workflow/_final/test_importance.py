import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from fastclf.workflow import compare
from fastclf.workflow._final import importance


def falls(data, **options):
    found = compare(data, models="lda", **options).permutation_importance()
    return {own.column: own.importance for own in found}


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_a_column_of_categories_counts_once_and_its_shuffle_leaves_chance(traffic, dataset, metric):
    kind = np.array(list("pqrs"))[np.arange(400) % 4]
    frame = pd.DataFrame({"noise": traffic.noise, "kind": kind, "y": np.arange(400) % 2})
    assert falls(dataset(frame), metric=metric) == pytest.approx(
        {"kind": 0.5, "noise": 0}, abs=0.05
    )


def test_what_a_model_only_memorised_has_no_importance(traffic, dataset, rng):
    frame = traffic[["noise", "signal"]].assign(y=rng.integers(2, size=400))
    result = compare(dataset(frame), models="knn", params={"n_neighbors": 1})
    assert result.best.training_accuracy == 1
    assert all(abs(own.importance) < 0.07 for own in result.permutation_importance())


@pytest.mark.parametrize("is_sparse", [False, True])
def test_of_many_columns_the_promising_ones_are_tried(
    rng, dataset, tmp_path, monkeypatch, is_sparse
):
    monkeypatch.setattr(importance, "MOST_COLUMNS", 3)
    X, y = rng.normal(size=(100, 8)), np.arange(100) % 2
    X[:, 5] += 4 * y
    dump_svmlight_file(X, y, str(tmp_path / "rows.svm"), zero_based=False)
    frame = pd.DataFrame(X, columns=[f"feature {i}" for i in range(1, 9)]).assign(y=y)
    found = falls(tmp_path / "rows.svm" if is_sparse else dataset(frame))
    assert (len(found), next(iter(found))) == (3, "feature 6")


def test_sparse_and_dense_rows_are_shuffled_alike(rng):
    X, order = rng.integers(3, size=(9, 4)).astype(float), rng.permutation(9)
    expected = np.c_[X[:, :2], X[order, 2], X[:, 3]]
    assert (importance._shuffled(sparse.csr_matrix(X), 2, order).toarray() == expected).all()
    assert (importance._shuffled(X, 2, order) == expected).all()
