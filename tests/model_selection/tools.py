"""Every tool on the validation engine, as a call that returns its method and some numbers."""

import numpy as np

from fastclf.calibration import CalibratedClassifierCV
from fastclf.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    learning_curve,
    permutation_test_score,
    validation_curve,
)


def _of_function(results):
    return results.method, np.concatenate(results, axis=None)


def _search(cls, **own):
    def run(model, grid, X, y, **options):
        search = cls(model, grid, refit=False, **own, **options).fit(X, y)
        return search.method_, search.cv_results_["mean_test_score"]

    return run


def _validation_curve(model, grid, X, y, **options):
    name, values = next(iter(grid.items()))
    return _of_function(
        validation_curve(model, X, y, param_name=name, param_range=values, **options)
    )


def _learning_curve(model, _, X, y, **options):
    return _of_function(learning_curve(model, X, y, train_sizes=[0.5, 1.0], **options))


def _permutation_test(model, _, X, y, **options):
    return _of_function(permutation_test_score(model, X, y, n_permutations=30, **options))


def _calibration(model, _, X, y, **options):
    fitted = CalibratedClassifierCV(model, ensemble=False, **options).fit(X, y)
    return fitted.method_, fitted.predict_proba(X)


def _threshold(model, _, X, y, **options):
    fitted = TunedThresholdClassifierCV(model, store_cv_results=True, **options).fit(X, y)
    return fitted.method_, fitted.cv_results_["scores"]


def _nested(model, grid, X, y, **options):
    inside = CalibratedClassifierCV(GridSearchCV(model, grid, cv=2), cv=2, ensemble=False)
    return _threshold(inside, grid, X, y, **options)


#: Each takes a model, a grid of at least three candidates, rows of two classes, and options.
TOOLS = {
    "GridSearchCV": _search(GridSearchCV),
    "RandomizedSearchCV": _search(RandomizedSearchCV, n_iter=3, random_state=0),
    "HalvingGridSearchCV": _search(HalvingGridSearchCV, random_state=0),
    "HalvingRandomSearchCV": _search(
        HalvingRandomSearchCV, n_candidates=3, min_resources="exhaust", random_state=0
    ),
    "validation_curve": _validation_curve,
    "learning_curve": _learning_curve,
    "permutation_test_score": _permutation_test,
    "CalibratedClassifierCV": _calibration,
    "TunedThresholdClassifierCV": _threshold,
    "nested": _nested,
}
