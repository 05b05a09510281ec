"""Whether a cross-validated score is better than chance."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import Splits
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.cv_splits import (
    INDICES_AT_ONCE,
    MAX_SPLITS,
    ListedSplits,
    join_splits,
)
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._scoring.scores import Scores, single_metric


def _permutation(n_rows: int, groups: Any, random: np.random.RandomState) -> Array:
    """Shuffle the rows within each group, drawing as scikit-learn does."""
    if groups is None:
        return random.permutation(n_rows)
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.arange(n_rows)
    for members in np.split(codes.argsort(kind="stable"), counts.cumsum()[:-1]):
        order[members] = random.permutation(members)
    return order


def _warn_if_nothing_moves(y: Any, groups: Any) -> None:
    _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
    if np.array_equal(y, np.asarray(y)[firsts[codes.ravel()]]):
        warnings.warn(
            "Each group has a single value of `y`, and targets are shuffled only within groups, so "
            "the test is not meaningful. To keep groups together in the splits alone, pass "
            "cv=list(splitter.split(X, y, groups)) and no groups.",
            stacklevel=4,
        )


def _splits_under(inputs: ValidationInputs, cv: Any, order: Array | None) -> Splits:
    """Split the rows by their shuffled targets: stratified folds follow those."""
    shuffled = inputs if order is None else inputs.with_targets(order)
    cv_splits = shuffled.read_all(cv, MAX_SPLITS)
    splits = cv_splits.take(np.arange(cv_splits.count))
    return (
        splits
        if order is None
        else dataclasses.replace(splits, permutations=[frozen(order, np.intp)] * len(splits))
    )


@checked
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Array, float]:
    """Compare a cross-validated score with those of the same rows under shuffled targets.

    The same `random_state` draws the same permutations as in scikit-learn. A fit that fails raises
    its error. The other parameters are those of `cross_validate`.

    Parameters
    ----------
    groups : array-like of shape (n_rows,), optional
        Targets are shuffled only within each group. The splitter gets the groups too.
    n_permutations : int, default 100
        How many times to shuffle.
    random_state : int, RandomState or None, default 0
        The seed of the permutations.

    Returns
    -------
    score : float
        The mean score over the splits, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each permutation.
    pvalue : float
        The share of the scores, the true one included, that are at least as high as it.
        The tuple also has the attributes `method` and `n_refits`, as in `cross_validate`.
    """
    scores = Scores(estimator, single_metric(scoring, "permutation_test_score"), "raise", False)
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, scores.scorers, groups, params))
    cv, random = inputs.splitter(cv), check_random_state(random_state)
    cv = cv if hasattr(cv, "split") else list(cv)
    true = _splits_under(inputs, cv, None)
    if groups is not None and y is not None:
        _warn_if_nothing_moves(inputs.y, groups)

    def mean_scores(parts: list[Splits]) -> list[float]:
        cv_splits = ListedSplits(join_splits(parts))
        table = scores.tabulate(
            validation.run(inputs, scores, estimator, cv_splits), (1, cv_splits.count)
        )
        return [
            part.mean()
            for part in np.split(table["test_score"][0], np.cumsum([*map(len, parts)])[:-1])
        ]

    with Validation(RunOptions(n_jobs, verbose), len(true) * (1 + n_permutations)) as validation:
        means = mean_scores([true])
        step = max(
            1, INDICES_AT_ONCE // (inputs.n_rows * (2 if true.trains is None else len(true)))
        )
        for first in range(0, n_permutations, step):
            orders = (
                _permutation(inputs.n_rows, groups, random)
                for _ in range(min(step, n_permutations - first))
            )
            means += mean_scores([_splits_under(inputs, cv, order) for order in orders])
    score, chance = means[0], np.array(means[1:])
    return validation.label((score, chance, (np.sum(chance >= score) + 1.0) / (n_permutations + 1)))
