"""Scores one model for each split, again and again as `partial_fit` gives it more rows."""

import time
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import Splits
from fastclf._core.protocols.trust import is_ours
from fastclf._core.threads.pool import configured_pool, refit_pool
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import Reduction, RowSubset, SplitResults
from fastclf.model_selection._engine.run import Validation


def _grow(
    inputs: ValidationInputs,
    reduction: Reduction,
    estimator: Any,
    train: Array,
    test: Array,
    sizes: Array,
    first_id: int,
) -> list[SplitResults]:
    model, results = clone(estimator), []
    classes = {"classes": np.unique(inputs.y)} if inputs.classifies else {}
    held_out = RowSubset(inputs.rows(test), test, test)
    for place, further in enumerate(np.split(train, sizes)[:-1]):
        seen, started = train[: sizes[place]], time.perf_counter()
        params = classes | inputs.restrict(inputs.metadata.fit, further)
        model.partial_fit(inputs.rows(further), *inputs.targets(further), **params)
        fitted = time.perf_counter()
        parts = [held_out, RowSubset(inputs.rows(seen), seen, seen)]
        value = reduction.of_model(inputs, model, parts)
        times = fitted - started, time.perf_counter() - fitted
        results.append(SplitResults(0, np.array([first_id + place]), value, *times, "refit"))
    return results


def partial_fit_splits(
    validation: Validation,
    inputs: ValidationInputs,
    reduction: Reduction,
    estimator: Any,
    splits: Splits,
    sizes: Array,
) -> list[SplitResults]:
    """Return a result for each split and size, numbered in that order. A failed fit raises."""
    (n_jobs, _, pre_dispatch), count = validation.options, len(splits)
    pool = configured_pool(n_jobs, inputs) or refit_pool(
        n_jobs, count * len(sizes), count, inputs.n_cells, is_ours(estimator)
    )
    tasks = (
        (reduction, estimator, splits.train(s), splits.held_out(s), sizes, s * len(sizes))
        for s in range(count)
    )
    results = []
    for found in pool.run(_grow, inputs, tasks, pre_dispatch):
        results += found
        validation.add_refits(len(found))
    return results
