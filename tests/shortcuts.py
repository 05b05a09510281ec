"""Checks a shortcut against scikit-learn's plain refit loop round the same estimator."""

import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as reference
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, get_tags

from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.results import predict_subsets
from fastclf.model_selection._engine.run import RunOptions, Validation


class _Everything:
    """Keeps each split's outputs as they are."""

    with_train, raises = False, True

    def __init__(self, outputs):
        self.wanted = frozenset(outputs)

    def outputs(self, inputs, estimator):
        return self.wanted

    def of_outputs(self, inputs, held_out):
        outputs = dict(held_out.outputs)
        if "predict" in outputs and inputs.labels:
            outputs["predict"] = inputs.labels.classes[outputs["predict"]]
        return {name: np.split(values, held_out.starts[1:-1]) for name, values in outputs.items()}

    def of_model(self, inputs, model, parts):
        return self.of_outputs(inputs, predict_subsets(inputs, model, self.wanted, parts))


def _refit(estimator, X, y, train, test, params):
    """Return a model of the training rows, and the rows that it must predict."""
    if get_tags(estimator).input_tags.pairwise:
        X = X[:, train]
    params = {name: np.asarray(value)[train] for name, value in (params or {}).items()}
    model = clone(estimator).fit(_safe_indexing(X, train), _safe_indexing(y, train), **params)
    return model, _safe_indexing(X, test)


def check_shortcut(
    estimator,
    X,
    y,
    cv,
    method,
    *,
    grid=None,
    outputs=("predict",),
    params=None,
    atol=1e-9,
    undecided=None,
    max_refits=None,
):
    """Assert that `method` ran, and that every output of every split equals the refit's.

    `grid` is a `param_grid`, and `params` holds per-row arguments of `fit`. Labels must be equal,
    except on the rows marked by ``undecided(model, X_test)``: ties within a solver's tolerance.
    Other outputs must agree to `atol`. Return how many models were refitted.
    """
    settings = list(reference.ParameterGrid(grid or {}))
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, {}, None, params))
    with Validation(RunOptions(1, 0)) as validated:
        cv_splits = inputs.read(cv, 10**6)
        results = validated.run(inputs, _Everything(outputs), estimator, cv_splits, settings)
    assert validated.method == method
    assert max_refits is None or validated.n_refits <= max_refits
    splits = list(reference.check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y))
    covered = sorted((result.candidate, split) for result in results for split in result.ids)
    assert covered == list(np.ndindex(len(settings), len(splits)))
    for result in results:
        candidate = clone(estimator).set_params(**clone(settings[result.candidate], safe=False))
        for place, split in enumerate(result.ids):
            model, X_test = _refit(candidate, X, y, *splits[split], params)
            where = f"{settings[result.candidate]}, split {split}, by {result.method}"
            for name in outputs:
                got, expected = result.value[name][place], getattr(model, name)(X_test)
                if name != "predict" or not is_classifier(estimator):
                    assert got.shape == expected.shape, where
                    assert_allclose(got, expected, rtol=0, atol=atol, err_msg=f"{name}: {where}")
                    continue
                clear = ~undecided(model, X_test) if undecided else slice(None)
                assert_array_equal(got[clear], expected[clear], err_msg=where)
    return validated.n_refits


def mean_confusion(estimator, X, y, cv):
    """Return the mean confusion matrix of refitting on every split."""
    classes, codes = np.unique(y, return_inverse=True)
    total, splits = np.zeros((len(classes), len(classes))), list(cv.split(X, y))
    for train, test in splits:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model, X_test = _refit(estimator, X, y, train, test, None)
        np.add.at(total, (codes[test], np.searchsorted(classes, model.predict(X_test))), 1)
    return total / len(splits)
