import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from fastclf.cli._arguments import parse
from fastclf.workflow import compare, train
from fastclf.workflow._compare.families import make_specs
from fastclf.workflow._compare.grids import Axis, past_the_edges


@pytest.fixture
def faint(rng):
    """Rows whose unequal classes only a weakly penalised model tells apart."""
    y = np.arange(150) % 3 // 2
    return pd.DataFrame({"x": (4 * y + rng.normal(size=150)) / 80, "y": y})


@pytest.mark.parametrize(
    ("model", "setting", "fixed", "lists"),
    [
        ("svm", "C=0.1,1,100", {}, {"C": [0.1, 1, 100]}),
        ("svm", "gamma=scale,0.5", {}, {"gamma": ["scale", 0.5]}),
        ("svm", "kernel=rbf,linear", {}, {"kernel": ["rbf", "linear"]}),
        ("svm", "class_weight=none,balanced", {}, {"class_weight": [None, "balanced"]}),
        ("lda", "priors=0.3,0.7", {"priors": (0.3, 0.7)}, {}),
        ("lda", "priors=[0.3,0.7],[0.5,0.5]", {}, {"priors": [[0.3, 0.7], [0.5, 0.5]]}),
    ],
)
def test_a_list_is_a_grid_unless_the_parameter_takes_one(model, setting, fixed, lists):
    (spec,) = make_specs([model], dict(parse(["compare", "--set", setting]).set), False, 0)
    assert (spec.fixed, spec.lists) == (fixed, lists)


def test_a_bad_value_in_a_grid_is_refused_at_once():
    with pytest.raises(ValueError, match="'C' parameter"):
        make_specs(["svm"], {"C": [1, -1]}, False, 0)


def test_a_given_grid_is_searched_as_by_scikit_learn_and_never_extended(faint, dataset):
    grid, folds = {"C": [1, 10, 30]}, StratifiedKFold(3, shuffle=True, random_state=0)
    expected = GridSearchCV(LogisticRegression(tol=1e-8), grid, cv=folds).fit(faint[["x"]], faint.y)
    model = train(dataset(faint), "logistic", params=grid, scale=False)
    assert model.classifier_.C == expected.best_params_["C"] == 30


def test_a_value_that_cannot_be_fitted_is_skipped_unless_all_are(faint, dataset):
    result = compare(dataset(faint), models="knn", params={"n_neighbors": [500, 3]}, cv=2)
    assert result.best.params == {"n_neighbors": 3}
    assert "tuning skipped n_neighbors=500" in result.notes[-1]
    with pytest.raises(ValueError, match=r"knn is left out: .*500"):
        compare(dataset(faint), models="knn", params={"n_neighbors": [500, 600]})


def test_a_built_in_grid_grows_past_its_edge(faint, dataset):
    assert train(dataset(faint.assign(x=faint.x * 1.5)), "logistic", scale=False).classifier_.C > 10


def test_only_a_parameter_at_its_edge_takes_a_step():
    grid = {"a": Axis((1, 2, 3), (0,), (4, 5)), "b": Axis((1, 2, 3), (0,), (4,))}
    assert past_the_edges(grid, [], {"a": 3, "b": 2}) == [{"a": 4, "b": 2}]
    assert past_the_edges(grid, [], {"a": 5, "b": 1}) == [{"a": 5, "b": 0}]
    assert past_the_edges(grid, [{"a": 5, "b": 2}], {"a": 4, "b": 2}) == []


def test_the_stated_parameters_are_those_of_the_kept_model(patients, dataset):
    result = compare(dataset(patients, group="patient"), models="knn")
    kept = {"n_neighbors": result.fit_best().classifier_.n_neighbors}
    assert result.best.params == result.to_dict()["models"][0]["params"] == kept
    assert result.best.fold_params != [kept] * 5
