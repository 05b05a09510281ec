"""Each shortcut against scikit-learn's refit loop round the same estimator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as plain
from sklearn.base import clone
from sklearn.covariance import OAS
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, LeaveOneOut, LeavePOut, ShuffleSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf import model_selection as fast
from fastclf._core.threads.limits import limit_threads
from fastclf.discriminant_analysis import KernelDiscriminantAnalysis as Kda
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from fastclf.discriminant_analysis import QuadraticDiscriminantAnalysis as Qda
from fastclf.discriminant_analysis._cv import kernel

IRIS = load_iris(return_X_y=True)
PRIORS = [0.6, 0.3, 0.1]
LINEAR = [
    Lda(),
    Lda(priors=PRIORS),
    Lda(rule="nearest"),
    Lda(shrinkage=0.3),
    Lda(shrinkage=1.0, priors=PRIORS, rule="likelihood"),
    Lda(rank=1),
    Lda(rank=0.8, shrinkage=0.1, priors=PRIORS),
    Lda(tol=0.7),
    Lda(shrinkage="auto"),
]
QUADRATIC = [
    Qda(reg_param=0.1),
    Qda(reg_param=0.01, shrinkage=0.3, priors=PRIORS),
    Qda(reg_param=0.01, shrinkage="auto"),
]
KERNEL = [
    Kda(gamma=0.3),
    Kda(gamma="auto", ridge=1e-3, priors=PRIORS),
    Kda(kernel="linear"),
    Kda(kernel="poly", gamma=0.2, coef0=1, degree=2),
]


def blobs(n, d, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    return rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y], y


def with_column(make):
    return lambda X, y: (np.column_stack([X, make(X, y)]), y)


FLAWS = {
    "ties": lambda X, y: (np.sign(X[:, :2]), y),
    "duplicates": lambda X, y: (X[np.arange(len(y)) // 3], y),
    "a class of one": lambda X, y: (X, np.append(2, y[1:] % 2)),
    "a class of two": lambda X, y: (X, np.append([2, 2], y[2:] % 2)),
    "far from zero": lambda X, y: (X + 1e5, y),
    "an outlier": lambda X, y: (np.vstack([X[:1] * 1e5, X[1:]]), y),
    "constant": with_column(lambda X, y: np.full(len(y), 0.1)),
    "collinear": with_column(lambda X, y: X[:, 0] - X[:, 1]),
    "collinear but for a row": with_column(lambda X, y: X[:, 0] + (np.arange(len(y)) == 3)),
    "set in one row": with_column(lambda X, y: np.arange(len(y)) == 3),
    "perfect": with_column(lambda X, y: y == 1),
    "perfect but for a row": with_column(lambda X, y: (y == 1) ^ (np.arange(len(y)) == 3)),
    "wide": with_column(lambda X, y: np.sin(X[:, :1] * np.arange(1, len(y) - 3) * 9)),
}


def assert_same_outputs(estimator, X, y, cv):
    """Compare the labels exactly, and the scores to rounding."""
    fits = plain.cross_validate(estimator, X, y, cv=cv, return_estimator=True, return_indices=True)
    pairs = list(zip(fits["estimator"], fits["indices"]["test"], strict=True))
    order = np.argsort(np.concatenate([test for _, test in pairs]))
    complete = all(len(model.classes_) == len(set(y)) for model, _ in pairs)
    for method in ("predict", "decision_function", "predict_proba")[: 3 if complete else 1]:
        rows = [X[test] for _, test in pairs]
        if getattr(estimator, "kernel", None) == "precomputed":
            rows = [np.delete(X[test], test, axis=1) for _, test in pairs]
        parts = [getattr(model, method)(each) for (model, _), each in zip(pairs, rows, strict=True)]
        expected = np.concatenate(parts)[order]
        found = fast.cross_val_predict(estimator, X, y, cv=cv, method=method)
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6, err_msg=method)


def assert_same_scores(estimator, X, y, cv, method, **options):
    found = fast.cross_validate(estimator, X, y, cv=cv, **options)
    expected = plain.cross_validate(estimator, X, y, cv=cv, **options)
    for name in expected.keys() - {"fit_time", "score_time"}:
        assert_allclose(found[name], expected[name], rtol=1e-7, err_msg=name)
    assert found.method == method


@pytest.mark.parametrize("estimator", LINEAR + QUADRATIC + KERNEL, ids=repr)
@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(7), StratifiedKFold(3)], ids=repr)
def test_clean_data_needs_no_refit(estimator, cv):
    X, y = blobs(40, 4)
    assert_same_outputs(estimator, X, y, cv)
    result = fast.evaluate(estimator, X, y, cv=cv)
    assert (result.method, result.n_refits) == ("update", 0)


@pytest.mark.filterwarnings("ignore:The kernel's values reach")
@pytest.mark.parametrize("flaw", FLAWS)
@settings(max_examples=10)
@given(st.sampled_from(LINEAR + QUADRATIC + KERNEL), st.sampled_from([4, 18]), st.integers(0, 999))
def test_flawed_data_gives_what_the_refits_do(flaw, estimator, n_folds, seed):
    X, y = FLAWS[flaw](*blobs(18, 3, seed=seed))
    if flaw.startswith("a class"):  # A split that loses a class has no use for three priors.
        estimator = clone(estimator).set_params(priors=None)
    assert_same_outputs(estimator, X, y, KFold(n_folds, shuffle=True, random_state=seed))


@settings(max_examples=20)
@given(
    st.sampled_from(LINEAR + QUADRATIC + KERNEL),
    st.integers(2, 3),
    st.booleans(),
    st.integers(0, 999),
)
def test_leave_p_out_is_enumerated(estimator, p, ties, seed):
    X, y = blobs(12, 2, seed=seed)
    X = np.round(X * 2) if ties else X
    assert_same_scores(estimator, X, y, LeavePOut(p), "enumeration")


@pytest.mark.parametrize("estimator", [Lda(), Lda(shrinkage=0.2), Lda(rank=3), Kda(gamma=0.02)])
@pytest.mark.parametrize(("n_classes", "n_folds"), [(2, 8), (14, 2), (14, 8), (14, 30)])
def test_larger_problems(estimator, n_classes, n_folds):
    X, y = blobs(600 if n_folds < 30 else 90, 35, n_classes)
    if n_classes == 2 and getattr(estimator, "rank", None):
        estimator = Lda(rank=1)
    cv = KFold(n_folds, shuffle=True, random_state=0)
    assert_same_outputs(estimator, X / 3, y, cv)
    assert fast.evaluate(estimator, X / 3, y, cv=cv).method == "update"


@pytest.mark.parametrize("estimator", [Lda(), Lda(rank=1, shrinkage=0.2), Kda(gamma=0.3)])
def test_splits_that_are_not_complements(rng, estimator):
    X, y = blobs(60, 4)
    options = {"scoring": ["accuracy", "neg_log_loss"], "return_train_score": True}
    shuffled = list(ShuffleSplit(3, test_size=20, train_size=35, random_state=0).split(X))
    bootstrap = [(rng.integers(0, 60, 60), np.arange(20))]
    assert_same_scores(estimator, X, y, shuffled + bootstrap, "update", **options)


@settings(max_examples=15)
@given(st.integers(2, 35), st.integers(0, 130), st.sampled_from([0, 2048]), st.booleans())
def test_kernel_fits_of_any_size(n_classes, n_more, most_compiled, in_batches):
    X, y = blobs(n_classes + n_more + 20, 6, n_classes)
    whole = np.unique(y, return_index=True)[1]
    cv = [(np.append(whole, np.arange(n_more // k)), np.arange(len(y))[-19:]) for k in (1, 2, 5)]
    cv = [(train, np.append(test, whole)) for train, test in cv]
    grid, options = {"ridge": [0.03, 1]}, {"scoring": "neg_log_loss", "cv": cv, "refit": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "_MOST_COMPILED", most_compiled)
        patch.setattr(kernel, "_BATCH_VALUES", 1 if in_batches else 10**6)
        found, expected = (
            tool.GridSearchCV(Kda(gamma=0.1), grid, **options).fit(X, y) for tool in (fast, plain)
        )
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (found, expected)), 1e-6)
    assert found.method_ == "update"


@pytest.mark.parametrize("cv", [KFold(2), KFold(20)], ids=repr)
def test_kernels_in_other_forms(rng, cv):
    X, y = blobs(300, 12)
    X *= rng.random(X.shape) < 0.3
    cases = [(Kda(gamma=0.1), sparse.csr_array(X)), (Kda(kernel=rbf_kernel), X)]
    for estimator, rows in [*cases, (Kda(kernel="precomputed"), rbf_kernel(X))]:
        assert_same_outputs(estimator, rows, y, cv)
        assert fast.evaluate(estimator, rows, y, cv=cv).method == "update"


@pytest.mark.parametrize(
    "estimator",
    [
        Lda(rank="cv"),
        Qda(covariance_estimator=OAS()),
        Kda(),
        Kda(kernel="sigmoid", gamma=0.1),
        Kda(gamma=0.3, n_landmarks=9, random_state=0),
    ],
    ids=repr,
)
def test_what_each_split_estimates_anew_is_refitted(estimator):
    assert_same_scores(estimator, *blobs(45, 4), 5, "refit", scoring="neg_log_loss")


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (Lda(), {"shrinkage": [None, 0.2, "auto"], "rank": [1, None]}),
        (Kda(), {"ridge": [0.01, 1], "gamma": ["scale", 0.5]}),
    ],
)
def test_grids(estimator, grid, scaled):
    if scaled:
        estimator = make_pipeline(StandardScaler(), estimator)
        grid = {f"{estimator.steps[1][0]}__{name}": values for name, values in grid.items()}
    found, expected = (
        tool.GridSearchCV(estimator, grid, scoring="neg_log_loss").fit(*blobs(60, 4))
        for tool in (fast, plain)
    )
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (found, expected)))
    assert found.method_ == "update"


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Lda(rank=3), "rank cannot"),
        (Lda(priors=[1]), "3 classes"),
        (Kda(gamma=1, max_memory=99), "n_landmarks"),
    ],
)
def test_the_error_is_the_refits(estimator, message):
    with pytest.raises(ValueError, match=message):
        fast.cross_val_predict(estimator, *IRIS, cv=LeaveOneOut())


def test_one_row_of_each_class_is_too_few_here_too():
    with pytest.raises(ValueError, match="more than the number of classes"):
        fast.cross_val_predict(Lda(), [[0], [1], [5], [7]], [0, 0, 1, 1], cv=StratifiedKFold(2))


def test_every_leave_3_out_split_of_iris():
    scores = fast.cross_validate(Lda(), *IRIS, cv=LeavePOut(3))
    assert (scores.method, len(scores["test_score"])) == ("enumeration", 551_300)
    tests = np.transpose(np.nonzero(np.fromfunction(lambda i, j, k: (i < j) & (j < k), (150,) * 3)))
    sample = [(np.delete(np.arange(150), test), test) for test in tests[::2003]]
    assert_array_equal(scores["test_score"][::2003], plain.cross_val_score(Lda(), *IRIS, cv=sample))


@pytest.mark.parametrize("estimator", [Lda(), Lda(rank=2)])
def test_threads_change_no_bit(estimator):
    X, y = blobs(2000, 20, 5)
    options = {"cv": LeaveOneOut(), "method": "decision_function"}
    with limit_threads(1):
        alone = fast.cross_val_predict(estimator, X, y, **options)
    assert_array_equal(fast.cross_val_predict(estimator, X, y, **options), alone)
