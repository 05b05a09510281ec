"""Under the patch, weights and random draws give the model that scikit-learn would fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, model_selection, svm

from tests._interop.models import answers, assert_same_answers, reasons, rows, unpatched

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
WEIGHTS = np.random.default_rng(0).exponential(size=100) ** 2
GLOBAL = np.random.mtrand._rand


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVC", {"class_weight": "balanced"}),
        ("NuSVC", {"nu": 0.2}),
        ("SVR", {}),
        ("OneClassSVM", {"kernel": "poly"}),
    ],
)
def test_weights_leave_gamma_and_the_balance_of_classes_alone(patched, name, parameters):
    def fit():
        model = getattr(svm, name)(tol=1e-7, **parameters)
        X, y, queries = rows(model)
        return answers(model.fit(X, y, WEIGHTS), queries)

    found = fit()
    assert not reasons(patched)
    assert_same_answers(found, unpatched(fit), atol=1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_shortcut_leaves_them_alone_too(patched, class_weight):
    def run():
        X, y, _ = rows(model := svm.SVC(class_weight=class_weight, tol=1e-7), 2)
        return model_selection.cross_validate(
            model, X, y, scoring="roc_auc", params={"sample_weight": WEIGHTS}
        )

    found = run()
    assert (len(patched["SVC.fit"]), reasons(patched)) == (0, set())
    assert_allclose(found["test_score"], unpatched(run)["test_score"])


@pytest.mark.parametrize("weights", [None, WEIGHTS + 0.5], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("name", "n_classes", "form", "seed"),
    [("SVC", 2, "dense", 0), ("SVC", 3, "sparse", None), ("NuSVC", 3, "dense", 7)],
)
def test_probabilities_come_from_libsvms_folds(patched, name, n_classes, form, seed, weights):
    def fit():
        GLOBAL.seed(1)
        model = getattr(svm, name)(probability=True, random_state=seed, tol=1e-7)
        if name == "NuSVC":
            # The default is infeasible in a fold, which spoils LIBSVM's sigmoid.
            model.nu = 0.3
        X, y, queries = rows(model, n_classes, form)
        return model.fit(X, y, weights).predict_proba(queries), GLOBAL.rand()

    found = fit()
    assert not reasons(patched)
    wanted = unpatched(fit)
    assert_allclose(found[0], wanted[0], atol=4e-3)  # LIBSVM couples the pairs loosely.
    assert found[1] == wanted[1]


@pytest.mark.parametrize(("n_classes", "seed"), [(2, None), (3, 5)])
def test_validation_draws_libsvms_folds_for_each_split(patched, n_classes, seed):
    def run():
        GLOBAL.seed(1)
        X, y, _ = rows(model := svm.SVC(probability=True, random_state=seed, tol=1e-7), n_classes)
        cv = model_selection.ShuffleSplit(4, test_size=0.3, random_state=0)
        options = {"cv": cv, "scoring": "neg_log_loss", "params": {"sample_weight": WEIGHTS + 0.5}}
        return model_selection.cross_validate(model, X, y, **options), GLOBAL.rand()

    found, wanted = run(), unpatched(run)
    assert (len(patched["SVC.fit"]), found[1]) == (0, wanted[1])
    assert_allclose(found[0]["test_score"], wanted[0]["test_score"], atol=2e-3)


def test_a_class_that_a_fold_would_lose_is_left_to_libsvm(patched):
    def fit():
        X, y = np.arange(9.0)[:, None], np.arange(9) == 8
        return svm.SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)

    assert_array_equal(fit(), unpatched(fit))
    assert "a fold for the probabilities holds out a whole class" in reasons(patched)


@pytest.mark.parametrize(("n_classes", "form"), [(2, "dense"), (3, "dense"), (3, "sparse")])
@pytest.mark.parametrize(
    "parameters",
    [
        {"random_state": None},
        {"random_state": None, "shuffle": False, "fit_intercept": False},
        {"random_state": 5, "eta0": 0.1, "class_weight": {"no": 3}, "tol": 0.1},
        {"class_weight": "balanced"},
        {"tol": None, "max_iter": 7, "warm_start": True},
    ],
    ids=str,
)
def test_the_perceptron_takes_scikit_learns_steps(patched, parameters, n_classes, form):
    def fit():
        GLOBAL.seed(1)
        X, y, _ = rows(model := linear_model.Perceptron(**parameters), n_classes, form)
        model.fit(X, y).fit(X, y, sample_weight=WEIGHTS)
        return np.r_[model.coef_.ravel(), model.intercept_, model.n_iter_, GLOBAL.rand()]

    found = fit()
    assert not reasons(patched)
    assert_allclose(found, unpatched(fit), atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "weights"),
    [({"penalty": "l2"}, None), ({"early_stopping": True}, None), ({}, np.arange(100) % 3)],
)
def test_a_perceptron_that_would_take_other_steps_falls_back(patched, parameters, weights):
    def fit():
        X, y, _ = rows(model := linear_model.Perceptron(**parameters))
        return model.fit(X, y, sample_weight=weights).coef_

    assert_array_equal(fit(), unpatched(fit))
    assert reasons(patched)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_a_row_that_every_member_drew_counts_in_the_out_of_bag_score(patched):
    def fit():
        model = ensemble.BaggingClassifier(n_estimators=3, oob_score=True, random_state=0)
        return model.fit(*rows(model)[:2])

    found = fit()
    assert np.isnan(found.oob_decision_function_).any()
    assert found.oob_score_ == unpatched(fit).oob_score_
    assert "estimators_" in dir(found)
    assert not reasons(patched)
