"""Steps that run inside the engine give each split what fitting them on its rows gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_selection import SelectKBest, SelectPercentile, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

from fastclf._core.protocols.validation import Shortcuts
from fastclf.decomposition import PCA
from fastclf.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    cross_val_score,
    cross_validate,
)
from tests.model_selection.toys import Centroids

pytestmark = pytest.mark.filterwarnings("ignore:(Features .* are constant|invalid value|divide by)")
SEEN = {}
SCALERS = [
    *(StandardScaler(), StandardScaler(with_mean=False), StandardScaler(with_std=False)),
    *(MinMaxScaler(), MinMaxScaler((-2, 3)), MaxAbsScaler(), RobustScaler()),
    RobustScaler(quantile_range=(10, 70), unit_variance=True, with_centering=False),
]
SPLITTERS = [
    *(KFold(2), KFold(5), LeaveOneOut(), RepeatedKFold(n_splits=6, n_repeats=4, random_state=0)),
    ShuffleSplit(4, train_size=0.6, test_size=0.2, random_state=0),
]
KINDS = ["plain", "outlier", "constant in one split", "offset", "ties", "constant"]
seeds, kinds, splitters = st.integers(0, 10**4), st.sampled_from(KINDS), st.sampled_from(SPLITTERS)


class Spy(Shortcuts, ClassifierMixin, BaseEstimator):
    """Records the rows that each split shows its last step."""

    def fit(self, X, y):
        raise AssertionError("A split was refitted.")

    def _predict_splits(self, fits):
        for s in range(len(fits.splits)):
            rows, origins = fits.used(s), fits.data.origins
            SEEN[tuple(rows if origins is None else origins[rows])] = dense(fits.features(s, rows))
        yield fits.predictions(0, {"predict": np.zeros(len(fits.splits.test), int)})

    def predict(self, X):
        raise AssertionError("A split was refitted.")

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def rows_of(seed, kind, n=30, d=5):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = (rng.normal(size=(n, d)) + y[:, None] * rng.normal(size=d)) * rng.uniform(0.5, 4, d)
    if kind == "outlier":
        X[rng.integers(n), :2] = 1e12, -1e7
    elif kind == "constant in one split":
        X[:, 0] = np.where(np.arange(n) == rng.integers(n), 5.0, 0.1)
    elif kind == "offset":
        X[:, ::2] += 1e9
    elif kind == "ties":
        X = X.round()
    elif kind == "constant":
        X[:, 1] = 0.3
    return X, y


def seen_by_the_last_step(steps, X, y, cv):
    SEEN.clear()
    assert (
        cross_validate(make_pipeline(*steps, Spy()), X, y, cv=cv, error_score="raise").method
        == "update"
    )
    return dict(SEEN)


def check_steps(steps, X, y, cv, atol=1e-9):
    seen = seen_by_the_last_step(steps, X, y, cv)
    for number, (train, test) in enumerate(cv.split(X, y)):
        fitted = clone(make_pipeline(*steps)).fit(X[train], y[train])
        expected = dense(fitted.transform(X[np.append(train, test)]))
        assert_allclose(
            seen[*train, *test], expected, rtol=1e-9, atol=atol, err_msg=f"split {number}"
        )


def rounding(kind):
    """Beside 1e9, float64 holds 7 decimals, and so do the means that scikit-learn takes."""
    return 1e-5 if kind == "offset" else 1e-9


@settings(max_examples=150)
@given(seeds, kinds, splitters, st.sampled_from(SCALERS))
def test_a_scaler(seed, kind, cv, scaler):
    check_steps([scaler], *rows_of(seed, kind), cv, rounding(kind))


@given(seeds, splitters, st.sampled_from(SCALERS), st.sampled_from(SCALERS))
def test_a_scaler_after_another(seed, cv, first, second):
    check_steps([first, second], *rows_of(seed, "plain"), cv)


@given(seeds, splitters, st.sampled_from([SCALERS[1], SCALERS[5], SCALERS[7]]))
def test_a_scaler_of_sparse_rows(seed, cv, scaler):
    X, y = rows_of(seed, "plain")
    check_steps([scaler], sparse.csr_array(X * (X > 0)), y, cv)


@settings(max_examples=60)
@given(
    seeds,
    kinds,
    splitters,
    st.sampled_from([PCA, decomposition.PCA]),
    st.sampled_from([2, 0.8]),
    st.booleans(),
)
def test_scaled_principal_components(seed, kind, cv, cls, n_components, whiten):
    steps = [StandardScaler(), cls(n_components, whiten=whiten, svd_solver="full")]
    X, y = rows_of(seed, kind)
    if kind == "outlier":  # A held-out 1e12 would magnify the last digits of the axes.
        X = X.clip(-1e4, 1e4)
    check_steps(steps, X, y, cv, 100 * rounding(kind))


@settings(max_examples=60)
@given(
    seeds, kinds, splitters, st.sampled_from([SelectKBest(k=2), SelectPercentile(percentile=60)])
)
def test_univariate_selection(seed, kind, cv, selector):
    check_steps([selector], *rows_of(seed, kind), cv)


@pytest.mark.parametrize(
    "step",
    [
        MinMaxScaler(clip=True),
        Normalizer(),
        SelectKBest(chi2, k=2),
        type("Own", (MaxAbsScaler,), {})(),
    ],
)
def test_any_other_step_is_fitted_on_each_split(step):
    X, y = rows_of(0, "plain")
    check_steps([step, StandardScaler()], abs(X), y, KFold(4))


@given(seeds, splitters, st.sampled_from([*SCALERS, PCA(2), SelectKBest(k=2)]))
def test_a_held_out_row_does_not_reach_the_training_rows(seed, cv, step):
    X, y = rows_of(seed, "plain")
    train, test = next(cv.split(X))
    before = seen_by_the_last_step([step], X, y, cv)[*train, *test]
    X[test[0]], y[test[0]] = [1e9, -1e9, 50, 0, 3], (y[test[0]] + 1) % 3
    after = seen_by_the_last_step([step], X, y, cv)[*train, *test]
    assert_allclose(after[: len(train)], before[: len(train)], atol=1e-10)


def test_selection_on_pure_noise_scores_at_chance(rng):
    X, y = rng.normal(size=(200, 3000)), np.arange(200) % 2
    model = make_pipeline(SelectKBest(k=20), Centroids())
    result = cross_validate(model, X, y, cv=10)
    assert result.method == "update"
    assert abs(result["test_score"].mean() - 0.5) < 0.11  # Three standard errors.
    leaky = cross_val_score(Centroids(), SelectKBest(k=20).fit_transform(X, y), y, cv=10)
    assert leaky.mean() > 0.7
