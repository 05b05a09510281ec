"""Checks a shortcut against scikit-learn's plain refit loop round the same estimator."""

import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as reference
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags

from fastclf.model_selection._engine import Options, run
from fastclf.model_selection._readout import ask
from fastclf.model_selection._study import Study, route


class _Everything:
    """Keeps each split's outputs as they are."""

    with_train, raises = False, True

    def __init__(self, outputs):
        self.wanted = frozenset(outputs)

    def outputs(self, study, estimator):
        return self.wanted

    def of_outputs(self, study, said):
        outputs = dict(said.outputs)
        if "predict" in outputs:
            outputs["predict"] = study.labels.classes[outputs["predict"]]
        return {name: np.split(values, said.starts[1:-1]) for name, values in outputs.items()}

    def of_model(self, study, model, parts):
        return self.of_outputs(study, ask(study.labels, model, self.wanted, parts))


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
    study = Study(estimator, X, y, route(estimator, cv, {}, None, params))
    study.scheme = study.read(cv, 10**6)
    outcome = run(study, _Everything(outputs), estimator, Options(1, 0), settings)
    assert outcome.method == method
    assert max_refits is None or outcome.n_refits <= max_refits
    splits = list(reference.check_cv(cv, y, classifier=True).split(X, y))
    covered = sorted((piece.candidate, split) for piece in outcome.pieces for split in piece.ids)
    assert covered == list(np.ndindex(len(settings), len(splits)))
    for piece in outcome.pieces:
        candidate = clone(estimator).set_params(**clone(settings[piece.candidate], safe=False))
        for place, split in enumerate(piece.ids):
            model, X_test = _refit(candidate, X, y, *splits[split], params)
            where = f"{settings[piece.candidate]}, split {split}, by {piece.method}"
            for name in outputs:
                got, expected = piece.value[name][place], getattr(model, name)(X_test)
                if name != "predict":
                    assert got.shape == expected.shape, where
                    assert_allclose(got, expected, rtol=0, atol=atol, err_msg=f"{name}: {where}")
                    continue
                clear = ~undecided(model, X_test) if undecided else slice(None)
                assert_array_equal(got[clear], expected[clear], err_msg=where)
    return outcome.n_refits


def mean_confusion(estimator, X, y, cv):
    """Return the mean confusion matrix of refitting on every split."""
    classes, codes = np.unique(y, return_inverse=True)
    total, splits = np.zeros((len(classes), len(classes))), list(cv.split(X, y))
    for train, test in splits:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model, X_test = _refit(estimator, X, y, train, test, None)
        np.add.at(total, (codes[test], np.searchsorted(classes, model.predict(X_test))), 1)
    return total / len(splits)
