"""Chooses how a group of fits shares its work."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fastclf._core.arrays import frozen
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._cv.large_splits import MANY_SPLITS, predict_large_splits
from fastclf.svm._cv.leave_out import predict_by_restarts
from fastclf.svm._cv.paths import predict_from_tables, suits_rough_tables
from fastclf.svm._cv.settings import uses_gamma
from fastclf.svm._smo.hard_margin import is_semidefinite

_Method = Callable[[FitGroup[Any]], Iterator[HeldOutPredictions]]

_FEW_HELD_OUT = 0.04  # Of the training rows. With more, little of a solution is left as it was.
_SMALL = 250  # Rows for which a table of its own costs a split less than scaling them in Python.


def _is_open_to_shortcuts(model: Any, outputs: frozenset[str]) -> bool:
    # A fit that stops early, or that may fail, depends on where it starts.
    unlimited = model.max_iter == -1 and model.max_time is None
    warns = model._dual_form.unit_margin and model.class_weight is not None
    # Each clone would draw its folds from a copy of this generator.
    copies = "predict_proba" in outputs and isinstance(model.random_state, np.random.RandomState)
    return (
        unlimited
        and math.inf > model._dual_form.C
        and not (warns or copies or callable(model.kernel))
        and not (uses_gamma(model) and model.gamma == 0)
    )


def _suits_restarts(fits: FitGroup[Any], space: KernelSpace) -> bool:
    splits = fits.splits
    if len(splits) <= MANY_SPLITS or splits.permutations is not None:
        return False
    smallest, largest = splits.train_sizes.min(), splits.train_sizes.max()
    if fits.is_plain and splits.trains is not None and splits.n_rows > 2 * smallest:
        return False  # The training sets may have nothing in common.
    few = splits.sizes.max() + largest - smallest <= max(4, _FEW_HELD_OUT * smallest)
    # In wide data most rows are support vectors, so a restart computes more than a table does.
    return bool(few and (fits.is_plain or smallest > max(_SMALL, 2 * space.depth)))


def _in_turn(fits: FitGroup[Any], methods: Sequence[_Method]) -> Iterator[HeldOutPredictions]:
    """Give each method the fits that those before it have left."""
    left = {number: np.ones(fits.split_ids.max() + 1, bool) for number in fits.candidate_ids}
    for predicted in methods[0](fits):
        left[predicted.candidate_id][predicted.split_ids] = False
        yield predicted
    alike: dict[bytes, list[int]] = {}
    for c, number in enumerate(fits.candidate_ids if methods[1:] else ()):
        alike.setdefault(left[number][fits.split_ids].tobytes(), []).append(c)
    for marks, members in alike.items():
        if len(positions := np.frombuffer(marks, bool).nonzero()[0]):
            yield from _in_turn(fits.for_candidates(members).take(positions), methods[1:])


def _predict(fits: FitGroup[Any]) -> Iterator[HeldOutPredictions]:
    ones, model = np.ones(fits.splits.n_rows), fits.candidates[0]
    space = clone(model).set_params(gamma=1.0)._make_space(fits.data.X, ones, ones)
    if not is_semidefinite(space):
        return
    methods: list[_Method] = [partial(predict_from_tables, space=space)]
    values_only = "predict_proba" not in fits.outputs  # Only tables serve the sigmoids' folds.
    if values_only and _suits_restarts(fits, space):
        methods = [partial(predict_by_restarts, space=space)]
    elif suits_rough_tables(fits, space):
        methods.insert(0, partial(predict_from_tables, space=space, rough=True))
    if values_only and len(fits.data.classes) and not model._dual_form.nu:
        methods.append(predict_large_splits)
    yield from _in_turn(fits, methods)


def predict_splits(fits: FitGroup[Any]) -> Iterator[HeldOutPredictions]:
    """Predict every split's held-out rows, but for fits where a restart might end elsewhere."""
    members = [
        c for c, model in enumerate(fits.candidates) if _is_open_to_shortcuts(model, fits.outputs)
    ]
    if not members:
        return
    fits, X = fits.for_candidates(members), fits.data.X
    if not sparse.issparse(X):
        yield from _predict(fits)
    elif X.nnz >= X.shape[0] * X.shape[1] / 3:
        yield from _predict(
            dataclasses.replace(fits, data=fits.data._replace(X=frozen(X.toarray())))
        )
    else:
        yield from _predict(fits)
