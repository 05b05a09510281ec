import warnings

import numpy as np
import pytest
import sklearn
import sklearn.linear_model
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold

from fastclf.linear_model import LogisticRegression, LogisticRegressionCV
from tests.linear_model.reference import like_liblinear, noisy, violation

pytestmark = pytest.mark.filterwarnings("error")
TIGHT = {"Cs": [1, 0.03, 0.2], "cv": 3, "tol": 1e-9, "max_iter": 10**5, "random_state": 0}
FLAT = {"use_legacy_attributes": False}


def assert_alike(found, expected):
    assert type(found) is type(expected) or np.isscalar(found)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    assert np.shape(found) == np.shape(expected)
    assert_allclose(np.asarray(found, float), np.asarray(expected, float), atol=1e-4)


def assert_equals_scikit_learn(params, X, y, weights=None, kind=LogisticRegressionCV):
    ours = kind(**TIGHT | params).fit(X, y, weights)
    with warnings.catch_warnings(action="ignore"):
        theirs = sklearn.linear_model.LogisticRegressionCV(**TIGHT | params).fit(X, y, weights)
        for name in ("coef_", "intercept_", "Cs_", "C_", "scores_", "coefs_paths_", "l1_ratio_"):
            assert_alike(getattr(ours, name), getattr(theirs, name))
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_conventions(check_conventions):
    check_conventions(LogisticRegressionCV(Cs=2, cv=3))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "params",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": "neg_log_loss", "refit": False, "fit_intercept": False},
        {"scoring": "balanced_accuracy"},
        {"scoring": "neg_brier_score", "l1_ratios": [0.2, 1], "solver": "saga", "Cs": [3, 1]},
    ],
    ids=str,
)
def test_equals_scikit_learn(params, legacy, k):
    X, y = noisy(90, 4, k)
    params = {"solver": "newton-cg", "l1_ratios": [0], "use_legacy_attributes": legacy} | params
    names = [0, 1, 2] if "brier" in params["scoring"] else ["a", "b", "c"]  # Brier needs pos_label.
    assert_equals_scikit_learn(params, X - 1, np.array(names)[y])


@pytest.mark.skipif(not sklearn.__version__.startswith("1.9."), reason="1.10 has other defaults")
@pytest.mark.parametrize("k", [2, 3])
def test_the_default_layout_with_weights(k, rng):
    X, y = noisy(90, 4, k)
    assert_equals_scikit_learn(
        {"solver": "newton-cg", "class_weight": "balanced"}, X, y, rng.random(90)
    )


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_penalised_intercept_gives_the_path_of_liblinear(ratio):
    X, y = noisy(90, 20, density=0.3)
    params = {"solver": "liblinear", "l1_ratios": [ratio], "scoring": "neg_log_loss", **FLAT}
    kind = like_liblinear(LogisticRegressionCV)
    assert_equals_scikit_learn(params, sparse.csr_matrix(X), y, kind=kind)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@settings(max_examples=8)
@given(seed=st.integers(0, 999), k=st.integers(2, 3), ratio=st.sampled_from([0, 0.5, 1]))
def test_screening_loses_no_feature_anywhere_on_the_path(form, seed, k, ratio):
    (X, y), cv = noisy(60, 400, k, seed, density=0.2), KFold(2)
    y[30 : 30 + k] = range(k)
    path = LogisticRegressionCV(Cs=[0.1, 0.5, 30], l1_ratios=[ratio], cv=cv, tol=1e-9, **FLAT)
    for (train, _), thetas in zip(cv.split(X), path.fit(form(X), y).coefs_paths_, strict=True):
        for C, theta in zip(path.Cs_, thetas[0], strict=True):
            model = LogisticRegression(C=C, l1_ratio=ratio)
            model.coef_, model.intercept_ = theta[:, :-1], theta[:, -1]
            assert violation(model, X[train], y[train]) < 1e-6


def test_other_spellings():
    X, y = noisy()
    plain = LogisticRegressionCV(Cs=[0.1, np.inf], l1_ratios=[1], **FLAT).fit(X, y)
    other = LogisticRegressionCV(alphas=[10, 0], penalty="l1", **FLAT).fit(X, y)
    assert_allclose(other.coefs_paths_, plain.coefs_paths_)
    assert (other.C_, other.alpha_, other.l1_ratio_) == (plain.C_, 1 / plain.C_, 1)
    assert_allclose(LogisticRegressionCV(alphas=3).fit(X, y).Cs_, [1e-4, 1, 1e4])


def test_groups_reach_the_splitter_by_routing():
    (X, y), groups = noisy(), np.arange(200) % 4
    listed = LogisticRegressionCV(cv=list(GroupKFold(2).split(X, y, groups)), **FLAT).fit(X, y)
    model = LogisticRegressionCV(cv=GroupKFold(2), **FLAT)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(model.fit(X, y, groups=groups).scores_, listed.scores_)
        assert model.score(X, y) == listed.score(X, y)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        model.fit(X, y, groups=groups)


@pytest.mark.parametrize("k", [2, 3])
def test_a_fold_that_lacks_a_class_never_predicts_it(k):
    X, y = noisy(60, 3, k)
    y = np.r_[np.full(20, k - 1), y[20:] % (k - 1)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegressionCV(Cs=2, cv=KFold(3), **FLAT).fit(X, y)
    assert not model.scores_[0].any()
    expected = LogisticRegression(C=model.C_).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert np.isfinite(model.coefs_paths_).all()


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "neg_brier_score"])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_without_weight_is_not_scored(scoring, by_class):
    X, y = noisy(90, 3, 3)
    kept, params = y > 0, {"Cs": [0.1, 1], "scoring": scoring, **FLAT}
    folds = [*KFold(3).split(X)]
    model = LogisticRegressionCV(cv=folds, class_weight={0: 0} if by_class else None, **params)
    model.fit(X, y, None if by_class else kept)
    place = kept.cumsum() - 1
    folds = [[place[rows[kept[rows]]] for rows in fold] for fold in folds]
    expected = LogisticRegressionCV(cv=folds, **params).fit(X[kept], y[kept])
    assert_allclose(model.scores_, expected.scores_, atol=1e-6)


@pytest.mark.parametrize(("part", "name"), [(slice(20), "training"), (slice(20, 60), "held-out")])
def test_a_fold_without_weight_is_named(part, name):
    weights = np.zeros(60)
    weights[part] = 1
    with pytest.raises(ValueError, match=f"Fold 0 of cv has no {name} row"):
        LogisticRegressionCV(cv=KFold(3)).fit(*noisy(60, 3), weights)


def test_a_score_of_nan_is_named():
    model = LogisticRegressionCV(Cs=[1, 2], cv=3, scoring=lambda m, X, y: m.C // 2 or np.nan)
    with pytest.warns(UserWarning, match="3 of 6 scores are NaN"):
        model.fit(*noisy())


@pytest.mark.parametrize("Cs", [np.logspace(0, 4, 12), [1, 1, 5, 5.01, 1e3, 1e3, 2e3, 1e4]])
def test_a_path_into_separated_classes_ends_at_each_minimum(Cs, rng):
    X = sparse.random_array((700, 900), density=0.02, format="csr", rng=rng)
    signs = np.sign(X @ rng.normal(size=900))
    model = LogisticRegressionCV(Cs=Cs, cv=KFold(3), tol=1e-8, max_iter=1000, **FLAT).fit(X, signs)
    train = next(KFold(3).split(X))[0]
    X, signs = X[train], signs[train]
    for C, (*w, b) in zip(Cs, model.coefs_paths_[0, 0, :, 0], strict=True):
        pulls = C * signs / (1 + np.exp(signs * (X @ w + b)))
        assert_allclose(X.T @ pulls, w, atol=1e-3 * np.linalg.norm(w))


def test_a_fit_that_ends_early_warns():
    with pytest.warns(ConvergenceWarning, match=r"of 50 fits.*max_iter=1"):
        assert not LogisticRegressionCV(max_iter=1, refit=False).fit(*noisy()).converged_


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"Cs": [1, 0]}, "Cs must be"),
        ({"Cs": [np.nan]}, "Cs must be"),
        ({"Cs": 3, "alphas": 4}, "not both"),
        ({"l1_ratios": [2]}, "l1_ratios must be"),
        ({"penalty": "elasticnet"}, "l1_ratios must be"),
        ({"cv": []}, "no splits"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionCV(**params).fit(*noisy())
