"""Training and test scores against the number of rows, or against one parameter."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import Splits
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.cv_splits import (
    INDICES_AT_ONCE,
    MAX_SPLITS,
    CvSplits,
    ListedSplits,
)
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.partial_fits import partial_fit_splits
from fastclf.model_selection._engine.results import SplitResults
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._scoring.scores import Scores, single_metric

_FIVE_SHARES = np.linspace(0.1, 1.0, 5)


def _row_counts(train_sizes: Any, most: int) -> Array:
    """Return the distinct sizes in rows, ascending. Floats are shares of `most`."""
    given = np.asarray(train_sizes)
    if given.ndim != 1 or not given.size or given.dtype.kind not in "iuf":
        raise ValueError(f"train_sizes must be a list of numbers, but is {train_sizes!r}.")
    are_shares = given.dtype.kind == "f"
    if not ((given > 0) & (given <= (1 if are_shares else most))).all():
        raise ValueError(
            f"train_sizes runs from {given.min()} to {given.max()}. Floats are shares of the first "
            f"split's {most} training rows, and must be within (0, 1]; integers are numbers of "
            f"rows, and must be within (0, {most}]."
        )
    sizes = np.unique((given * most).astype(int).clip(1, most) if are_shares else given)
    if len(sizes) < len(given):
        message = f"train_sizes has duplicates: its {len(given)} entries give {len(sizes)} sizes."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return sizes


def _ordered_splits(
    cv_splits: CvSplits, step: int, random: np.random.RandomState | None
) -> Iterator[tuple[Array, Splits]]:
    """Yield batches of splits, with their training rows in the order in which they are added."""
    for first in range(0, cv_splits.count, step):
        splits = cv_splits.take(ids := np.arange(first, min(first + step, cv_splits.count)))
        trains = (splits.train(s) for s in range(len(splits)))
        ordered = [frozen(random.permutation(t) if random else t, np.intp) for t in trains]
        yield ids, Splits(splits.n_rows, splits.test, splits.starts, ordered)


def _first_rows(splits: Splits, sizes: Array) -> ListedSplits:
    """Repeat each split for each size, with only so many of its training rows."""
    pairs = [(s, size) for s in range(len(splits)) for size in sizes]
    tests, trains = [splits.held_out(s) for s, _ in pairs], [splits.train(s)[:n] for s, n in pairs]
    return ListedSplits(Splits.of(splits.n_rows, tests, trains))


@checked
def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _FIVE_SHARES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str | None = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
) -> tuple[Array, ...]:
    """Score models that are fitted on more and more of each split's training rows.

    The other parameters are those of `cross_validate`, for one metric.

    Parameters
    ----------
    train_sizes : array-like, default 5 shares from 0.1 to 1
        Integers are numbers of rows. Floats are shares of the first split's training rows.
    exploit_incremental_learning : bool, default False
        Keep one model for each split, and give only the further rows to its `partial_fit`.
    shuffle : bool, default False
        Shuffle each split's training rows before the first of them are taken.
    random_state : int, RandomState or None, default None
        The seed of the shuffle. It draws the same rows as in scikit-learn.
    return_times : bool, default False
        Return the times too. Sizes then share no work, so that each has a time of its own.

    Returns
    -------
    train_sizes_abs : ndarray of shape (n_sizes,)
        The distinct numbers of rows, ascending.
    train_scores, test_scores : ndarray of shape (n_sizes, n_splits)
        The scores on the rows that were fitted, and on those that were held out.
    fit_times, score_times : ndarray of shape (n_sizes, n_splits)
        Seconds; only with `return_times`.
        The tuple also has the attributes `method` and `n_refits`, as in `cross_validate`.
    """
    fitter = "partial_fit" if exploit_incremental_learning else "fit"
    if not hasattr(estimator, fitter):
        name = type(estimator).__name__
        raise ValueError(f"exploit_incremental_learning needs partial_fit, which {name} lacks.")
    scores = Scores(estimator, single_metric(scoring, "learning_curve"), error_score, True)
    metadata = route(estimator, cv, scores.scorers, groups, params, fitter)
    inputs = ValidationInputs(estimator, X, y, metadata)
    cv_splits = inputs.read_all(cv, MAX_SPLITS)
    sizes = _row_counts(train_sizes, int(cv_splits.take(np.arange(1)).train_sizes[0]))
    places, shape = np.arange(len(sizes)), (cv_splits.count, len(sizes))
    step = max(1, INDICES_AT_ONCE // (inputs.n_rows * len(sizes)))
    random = check_random_state(random_state) if shuffle else None
    results: list[SplitResults] = []
    with Validation(RunOptions(n_jobs, verbose, pre_dispatch), shape[0] * shape[1]) as validation:
        for ids, splits in _ordered_splits(cv_splits, step, random):
            apart = return_times and not exploit_incremental_learning
            for own in places[:, None] if apart else [places]:
                if exploit_incremental_learning:
                    found = partial_fit_splits(validation, inputs, scores, estimator, splits, sizes)
                else:
                    found = validation.run(
                        inputs, scores, estimator, _first_rows(splits, sizes[own])
                    )
                numbers = np.add.outer(ids * len(sizes), own).ravel()
                results += [result._replace(ids=numbers[result.ids]) for result in found]
    table = scores.tabulate(results, (1, shape[0] * shape[1]))
    keys = ["train_score", "test_score", *["fit_time", "score_time"] * bool(return_times)]
    return validation.label((sizes, *(table[key].reshape(shape).T for key in keys)))


@checked
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str | None = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Score an estimator on each split, for each value of one parameter.

    The values share work as the candidates of a grid do. The other parameters are those of
    `cross_validate`, for one metric.

    Parameters
    ----------
    param_name : str
        The parameter, as `set_params` names it.
    param_range : array-like of shape (n_values,)
        Its values.

    Returns
    -------
    train_scores, test_scores : ndarray of shape (n_values, n_splits)
        The scores on the rows that were fitted, and on those that were held out.
        The tuple also has the attributes `method` and `n_refits`, as in `cross_validate`.
    """
    if not (settings := [{param_name: value} for value in param_range]):
        raise ValueError("param_range is empty.")
    scores = Scores(estimator, single_metric(scoring, "validation_curve"), error_score, True)
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, scores.scorers, groups, params))
    cv_splits = inputs.read_all(cv, MAX_SPLITS)
    with Validation(RunOptions(n_jobs, verbose, pre_dispatch)) as validation:
        results = validation.run(inputs, scores, estimator, cv_splits, settings)
    table = scores.tabulate(results, (len(settings), cv_splits.count), all_may_fail=True)
    return validation.label((table["train_score"], table["test_score"]))
