"""A solver that skips far rows, or works region by region, finds the same optimum."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.threads.limits import limit_threads
from fastclf._pairwise import locality
from fastclf.model_selection import cross_val_predict
from fastclf.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastclf.svm._predict import decision_function, nearby_vectors
from fastclf.svm._smo import local_passes, regions, shrinking
from tests.svm.reference import assert_optimal, blobs, gram, libsvm, pair_values, solutions

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def used(monkeypatch):
    """Treat small problems as large ones, and note which methods run."""
    monkeypatch.setattr(locality, "_LEAST_ROWS", 200)
    monkeypatch.setattr(decision_function, "_WORTH_A_TREE", 0.0)
    names = set()

    def watch(name, owner, attribute):
        method = getattr(owner, attribute)

        def watched(*args):
            if (result := method(*args)) is not None:
                names.add(name)
            return result

        monkeypatch.setattr(owner, attribute, watched)

    watch("boxes", local_passes.LocalPasses, "subtract")
    watch("regions", regions._Regions, "_responses")
    watch("nearby", nearby_vectors.NearbyVectors, "values")
    return names


def cells(model, n=2000, n_cells=6, n_classes=2, seed=0):
    """Make two smooth columns and a one-hot category, on which a noisy target depends."""
    rng = np.random.default_rng(seed)
    smooth, cell = rng.random((n, 2)), rng.integers(n_cells, size=n)
    y = np.sin(9 * smooth[:, 0] + cell) * np.cos(7 * smooth[:, 1]) + 0.2 * rng.normal(size=n)
    if is_classifier(model):
        y = np.digitize(y, np.linspace(-0.6, 0.8, n_classes + 1)[1:-1])
    return np.hstack([smooth, np.eye(n_cells)[cell]]), y


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize(("machine", "n_classes"), [(SVC, 2), (SVC, 3), (SVR, 0)])
def test_regions_reach_the_optimum(machine, n_classes, tol, used, rng):
    model = machine(C=5, gamma=30, tol=tol)
    X, y = cells(model, n_cells=3, n_classes=n_classes)
    weights = rng.integers(4, size=len(y)).astype(float)
    assert_optimal(model.fit(X, y, weights), X, y, weights)
    assert used >= {"boxes", "regions"}


def test_a_slow_problem_in_one_piece_turns_to_neighbourhoods(used):
    X, y = cells(model := SVC(C=300, gamma=150), n=2500, n_cells=1)
    assert_optimal(model.fit(X, y), X, y)
    assert "regions" in used


def test_rows_too_close_for_float32_turn_to_float64(used):
    # In float32 alone, ten million steps leave a violation of 0.03.
    rng = np.random.default_rng(2)
    X = rng.uniform(0, 5, (7000, 1))
    y = np.sin(X[:, 0]) + rng.normal(size=len(X)) * (rng.random(len(X)) < 0.3)
    assert_optimal(SVR(C=105, gamma=12, max_iter=2_000_000).fit(X, y), X, y)
    assert "boxes" in used


def test_cells_that_still_feel_each_other(used):
    X, y = cells(model := SVC(C=100, gamma=4.5, tol=1e-5), n_cells=12)
    assert_optimal(model.fit(X, y), X, y)
    assert "regions" in used


@pytest.mark.parametrize("model", [NuSVC(nu=0.4), NuSVR(), OneClassSVM(nu=0.2)], ids=repr)
def test_the_nu_forms_agree_with_libsvm(model, used):
    model = clone(model).set_params(gamma=30, tol=1e-6)
    X, y = cells(model, n=1500)
    assert model.fit(X, y).converged_
    assert_allclose(pair_values(model, X), pair_values(libsvm(model).fit(X, y), X), atol=2e-4)
    assert used >= {"boxes", "nearby"}


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X + 1.7e9 * np.eye(8)[0], id="timestamps"),
        pytest.param(lambda X: X + 40 * X[:, 2:3] * np.eye(8)[0], id="a far cell"),
        pytest.param(lambda X: np.vstack([X[1:], np.full(8, 1e7)]), id="an outlier"),
        pytest.param(lambda X: X.round(1), id="copies"),
        pytest.param(lambda X: X[:, 2:], id="no smooth column"),
        pytest.param(sparse.csr_array, id="sparse"),
    ],
)
def test_awkward_columns(change, used):
    X, y = cells(model := SVC(C=5, gamma=30), n=1500)
    assert_optimal(model.fit(change(X), y), change(X), y)
    assert "boxes" in used


@pytest.mark.parametrize(("machine", "n_classes"), [(SVC, 3), (SVR, 0)])
def test_clusters_that_no_column_shows(machine, n_classes, used, rng):
    model, turn = machine(C=5, gamma=80), np.linalg.qr(rng.normal(size=(22, 22)))[0]
    X, y = cells(model, n=2600, n_cells=20, n_classes=n_classes)
    assert_optimal(model.fit(X @ turn, y), X @ turn, y)
    assert used >= {"boxes", "regions"}
    used.clear()
    queries = (
        X[:1500] @ turn + rng.normal(size=(1500, 22)) * np.r_[[0.2] * 50, [0.01] * 1450][:, None]
    )
    coefficients, intercepts = solutions(model, len(y))
    expected = gram(model, queries, X @ turn) @ coefficients.T + intercepts
    assert_allclose(pair_values(model, queries), expected, rtol=0, atol=1e-11)
    assert "nearby" in used


@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_working_sets_that_grow(machine, monkeypatch):
    monkeypatch.setattr(locality, "_LEAST_ROWS", 6000)
    X, y = cells(model := machine(gamma=5), n=9000, n_cells=1)
    gaps = y * 2 - 1 - model.fit(X, y).decision_function(X)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    lower, upper = abs(beta).max() * (y - 1), abs(beta).max() * y
    assert gaps[beta < upper].max() - gaps[beta > lower].min() <= model.tol


def test_cells_of_one_class(used):
    X, _ = cells(model := SVC(C=5, gamma=30))
    y = X[:, 2:4].any(axis=1)
    assert_optimal(model.fit(X, y), X, y)
    assert "regions" in used


def test_a_wide_kernel_on_smooth_columns_builds_no_boxes(used):
    X, y = blobs(n=1500)
    SVC().fit(X, y).predict(X)
    assert not used


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predictions_skip_nothing_that_shows(n_classes, used):
    X, y = cells(model := SVC(gamma=30, decision_function_shape="ovo"), n_classes=n_classes)
    queries = cells(model, n=1500, seed=1)[0]
    queries[:3], queries[3:40, 0] = [[1e6], [-1e150], [0.5]], 30
    coefficients, intercepts = solutions(model.fit(X, y), len(y))
    expected = gram(model, queries, X) @ coefficients.T + intercepts
    assert_allclose(pair_values(model, queries), expected, rtol=0, atol=1e-11)
    assert "nearby" in used
    few_at_a_time = [model.predict(part) for part in np.array_split(queries, 3)]
    assert_array_equal(model.predict(queries), np.concatenate(few_at_a_time))


def test_a_vote_that_only_far_vectors_decide():
    X, y = cells(model := SVC(gamma=8), n_cells=12)
    model.fit(X, y).set_params().intercept_[:] = 0
    queries = cells(model, n=1500, n_cells=12, seed=1)[0]
    queries[:700, 0] += 2.6
    values = gram(model, queries, model.support_vectors_) @ model.dual_coef_[0]
    assert_array_equal(model.predict(queries), values > 0)


def test_held_out_rows_get_the_values_of_a_refit():
    X, y = cells(model := SVC(C=5, gamma=30, tol=1e-7), n=1500)
    folds = [(np.flatnonzero(np.arange(1500) % 3 != k), np.arange(k, 1500, 3)) for k in range(3)]
    model.set_params(cache_size=1)  # Too small for a table of the kernel.
    values = cross_val_predict(model, X, y, cv=folds, method="decision_function")
    for train, test in folds:
        twin = libsvm(model).set_params(cache_size=50).fit(X[train], y[train])
        assert_allclose(values[test], twin.decision_function(X[test]), atol=1e-4)


def test_threads_do_not_change_a_bit():
    X, y = cells(SVC(), n=3000)
    with limit_threads(1):
        alone = SVC(gamma=30).fit(X, y).decision_function(X)
    assert_array_equal(SVC(gamma=30).fit(X, y).decision_function(X), alone)


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_max_time_covers_the_way_back_from_the_regions(share, monkeypatch):
    now, subtract = [0.0], local_passes._subtract

    def timed(*args, cost):
        now[0] += cost
        subtract(*args, cost=cost)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(local_passes, "_subtract", timed)
    X, y = cells(model := SVC(C=100, gamma=100), n=9000, n_cells=3)
    model.fit(X, y)
    limit, now[0] = share * now[0], 0.0
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=limit).fit(X, y)
    assert now[0] <= 1.05 * limit
    assert abs(model.dual_coef_.sum()) < 1e-6


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_shrunk_rows_catch_up_from_their_own_checkpoints(tol, monkeypatch):
    groups, missed = [], shrinking.Checkpoints.missed
    monkeypatch.setattr(shrinking, "_LEAST_WORK", 0.0)
    monkeypatch.setattr(
        shrinking.Checkpoints, "missed", lambda self: groups.append([*missed(self)]) or groups[-1]
    )
    X, y = blobs(n=2500, k=3)
    assert_optimal(SVC(C=10, gamma=0.1, tol=tol).fit(X, y), X, y)
    assert max(map(len, groups)) > 2
