"""Choose how to fit a group of splits and penalties, and predict the held-out rows.

With an L2 penalty the objective has one minimum, so a start changes only the time that it takes to
get there. Without one, a start could choose among minima, so none may have seen a held-out row.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Method
from fastclf._linalg.threaded import map_factorisations
from fastclf._linear.classifier import choose_classes, probabilities
from fastclf._linear.cv.full_fit import FullFit, downdates_pay
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path.driver import CALL_OF_FIT, FEW_STEPS, Objective, PathSolutions
from fastclf._linear.path.models import (
    class_factors,
    class_masses,
    decision_values,
    demand_of,
    fit_models,
)
from fastclf._linear.reduction import reduce_columns, row_space, row_space_pays

_MANY_SPLITS = 16  # So many repay waiting for the first, whose solution then starts the others.
_BATCH = 1 << 22  # Numbers that a batch of splits may hold, or as many as the table if more.
_WIDE = 128  # Features.
_SHORT_PATH, _FEW_VALUES = 5, 50_000  # Penalties; and values whose refit is mostly Python.
_TIE, _FEW_TIES = 1e-4, 0.01


class _Model(NamedTuple):
    """The candidates, from the strongest penalty to the weakest."""

    objective: Objective
    penalties: Sequence[Penalty]
    class_weight: Any

    def fit(self, fits: FitGroup, chosen: slice, starts: Array | None) -> PathSolutions:
        sets, classes = fits.training_sets(), fits.data.classes
        factors = None
        if self.class_weight is not None:
            factors = class_factors(self.class_weight, classes, class_masses(sets, len(classes)))
        if starts is not None:
            starts = np.broadcast_to(starts, (len(fits.splits), *starts.shape[1:]))
        return fit_models(
            fits.data.X, sets, self.objective, self.penalties[chosen], factors, starts
        )

    def tightened(self, fits: FitGroup) -> "_Model":
        """Keep a start that has seen the few held-out rows from passing for converged."""
        share = min(1.0, 10 * fits.splits.sizes.min() / fits.splits.train_sizes.max())
        return self._replace(objective=self.objective._replace(tol=self.objective.tol * share))


def _undecided(fits: FitGroup, scores: Array, penalty: Penalty) -> Array:
    """Mark the splits that failed, which have NaN, and those whose labels rounding would decide."""
    lead = abs(scores[:, 0]) if scores.shape[1] == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
    # Among many rows a few lie near the boundary by chance, and L1 gives the refit's exact zeros.
    tied = (lead <= _TIE) & ((lead > 0) | (not penalty.l1)) & ("predict" in fits.outputs)
    ties = np.add.reduceat(np.where(np.isnan(lead), np.inf, tied), fits.splits.starts[:-1])
    return np.asarray(ties > _FEW_TIES * fits.splits.sizes + (fits.splits.sizes > 20))


def _answer(
    fits: FitGroup, c: int, scores: Array, penalty: Penalty, method: Method
) -> HeldOutPredictions:
    readers = {
        "predict": choose_classes,
        "predict_proba": probabilities,
        "decision_function": lambda values: values,
    }
    shaped = scores[:, 0] if scores.shape[1] == 1 else scores
    outputs = {name: readers[name](shaped) for name in fits.outputs}
    return fits.predictions(c, outputs, _undecided(fits, scores, penalty), method)


def _reduced(fits: FitGroup, model: _Model) -> FitGroup:
    """Give a table that no split scales the fewest columns that serve all its fits."""
    X, _, _, weights, _ = fits.data
    tables = fits.splits.train_sizes.sum() / X.shape[0]
    heaviest = 1.0 if weights is None else weights.max()
    demand = demand_of(model.objective, model.penalties, tables, heaviest)
    reduced = reduce_columns(X, np.arange(X.shape[0]), demand).X
    return dataclasses.replace(fits, data=fits.data._replace(X=reduced))


def _in_row_spaces(fits: FitGroup, model: _Model) -> Iterator[FitGroup]:
    """Stack wide splits, each in coordinates of its own. One that has none comes alone."""
    weights, splits = fits.data.weights, fits.splits
    demand = demand_of(
        model.objective, model.penalties, 1, 1.0 if weights is None else weights.max()
    )
    width = int((splits.sizes + splits.train_sizes).max())

    def block_of(split: int) -> Array | None:
        rows = fits.used(split)
        if not (span := row_space(fits.features(split, rows), np.arange(len(rows)), demand)):
            return None
        return np.c_[span.X, np.zeros((len(rows), width - span.X.shape[1]))]

    blocks = list(map_factorisations(block_of, len(splits), width))
    spanned = np.array([block is not None for block in blocks])
    if spanned.any():
        yield fits.take(spanned.nonzero()[0]).stacked([b for b in blocks if b is not None])
    for split in (~spanned).nonzero()[0][:, None]:
        yield fits.take(split).stacked()


def _follow_paths(
    fits: FitGroup, model: _Model, starts: Array | None, method: Method
) -> Iterator[HeldOutPredictions]:
    """Take a batch of splits, none of which scales the table, through the penalties."""
    X, splits, objective = fits.data.X, fits.splits, model.objective
    size = (len(splits) * X.shape[1] + len(splits.test)) * objective.n_models * objective.n_outputs
    stride = max(1, _BATCH // size)
    for first in range(0, len(model.penalties), stride):
        found = model.fit(fits, slice(first, first + stride), starts)
        held_out = (X[splits.held_out(s)] for s in range(len(splits)))
        scores = np.concatenate([*map(decision_values, held_out, found.thetas)])
        scores[np.repeat(found.status != "converged", splits.sizes, axis=0)] = np.nan
        for c in range(first, first + scores.shape[1]):
            yield _answer(fits, c, scores[:, c - first], model.penalties[c], method)
        starts = found.thetas[:, -1]


def _wants_copies(fits: FitGroup) -> bool:
    """Say whether each split is to have rows of its own: it scales them, or all use only a few."""
    used = len(fits.splits.test) + fits.splits.train_sizes.sum()
    return fits.scaling is not None or 2 * used < fits.splits.n_rows


def _batches(fits: FitGroup, model: _Model) -> Iterator[FitGroup]:
    X, objective, copies = fits.data.X, model.objective, _wants_copies(fits)
    width, n_rows = X.size / X.shape[0], fits.splits.train_sizes.mean()
    by_split = X.shape[1] * objective.n_outputs * (4 + len(model.penalties))
    by_row = objective.n_models * (6 + objective.n_outputs + by_split / n_rows) + copies * width
    for batch in fits.batches(max(_BATCH, X.size) / by_row):
        yield batch.stacked() if copies else batch


def _refit_may_descend(fits: FitGroup, model: _Model) -> bool:
    """Say whether a refit has dual coordinate descent, which is far faster on separable classes."""
    X, smooth = fits.data.X, not model.penalties[0].l1
    return model.objective.hinge and smooth and not sparse.issparse(X) and X.shape[1] >= _WIDE


def _separable(fits: FitGroup, model: _Model) -> bool:
    """Say whether the margin is likely to be nearly hard, so that another split is a poor start."""
    return (
        _refit_may_descend(fits, model) and 2 * fits.data.X.shape[1] > fits.splits.train_sizes.max()
    )


def _is_short_path_on_text(fits: FitGroup, model: _Model) -> bool:
    """Say whether a few penalties on wide sparse rows leave a refit's descent the faster."""
    X, n = fits.data.X, fits.splits.train_sizes.max()
    if not (sparse.issparse(X) and model.objective.hinge) or model.penalties[0].l1:
        return False
    short = len(model.penalties) <= _SHORT_PATH and len(fits.splits) < _MANY_SPLITS
    large = X.nnz * n / X.shape[0] * model.objective.n_models > _FEW_VALUES
    return bool(short and large and np.count_nonzero(np.bincount(X.indices)) > 2 * n)


def _descent_is_faster(fits: FitGroup, model: _Model) -> bool:
    """Compare nanoseconds for one split. Most of a path's go into its first penalty."""
    separable = _separable(fits, model)
    if not (separable or (_refit_may_descend(fits, model) and len(fits.splits) < _MANY_SPLITS)):
        return False
    n, d = float(fits.splits.train_sizes.max()), fits.data.X.shape[1]
    path = min(3 * n**3, (90 if separable else 45) * n * d)  # In the row space, or not.
    return path > len(model.penalties) * (25 * n * d + CALL_OF_FIT / model.objective.n_models)


def _shared_start(fits: FitGroup, model: _Model) -> Array | None:
    """Solve the first split, if that is a good start for many others."""
    splits = fits.splits
    alike = splits.permutations is None and splits.sizes.max() * 5 <= splits.train_sizes.min()
    if (
        not alike
        or len(splits) < _MANY_SPLITS
        or not model.penalties[0].l2
        or _separable(fits, model)
    ):
        return None
    return model.fit(fits.take(np.arange(1)).stacked(), slice(1), None).thetas[:, 0]


def _by_paths(fits: FitGroup, model: _Model, start: Array | None) -> Iterator[HeldOutPredictions]:
    """Fit the splits side by side."""
    method = "update" if len(model.penalties) > 1 else "refit"
    if start is not None:
        model, method = model.tightened(fits), "update"
    elif _refit_may_descend(fits, model):
        model = model._replace(objective=model.objective._replace(gives_up=True))
    for batch in _batches(fits, model):
        yield from _follow_paths(batch, model, start, method)  # type: ignore[arg-type]


def _by_downdates(fits: FitGroup, model: _Model) -> Iterator[HeldOutPredictions]:
    full = FullFit(fits, *model)
    for c, penalty in enumerate(model.penalties):
        if full.solutions.status[0, c] != "converged":
            continue
        scores = full.held_out_scores(c)
        yield _answer(fits, c, scores, penalty, "update")
        failed = np.isnan(scores).reshape(len(fits.splits), -1).any(axis=1)
        if failed.any() and penalty.l2:
            left, start = fits.take(np.flatnonzero(failed)), full.solutions.thetas[:, c]
            yield from _by_paths(
                left.for_candidates([c]), model._replace(penalties=[penalty]), start
            )


def _predict_path(fits: FitGroup, model: _Model) -> Iterator[HeldOutPredictions]:
    if _descent_is_faster(fits, model) or _is_short_path_on_text(fits, model):
        return
    X, penalties, n_rows = fits.data.X, model.penalties, int(fits.splits.train_sizes.max())
    shares_rows = not _wants_copies(fits) and (fits.is_plain or fits.data.origins is None)
    if shares_rows:
        fits = _reduced(fits, model)
    elif row_space_pays(X, n_rows, demand_of(model.objective, penalties, 1, 1)):
        for batch in fits.batches(_BATCH / n_rows):
            for narrow in _in_row_spaces(batch, model):
                yield from _by_paths(narrow, model, None)
        return
    if not penalties[0].l1 and downdates_pay(fits, model.objective):
        yield from _by_downdates(fits, model)
    elif any(penalties[0]):
        yield from _by_paths(fits, model, _shared_start(fits, model))


def predict_splits(
    fits: FitGroup, objective: Objective, penalties: Sequence[Penalty], class_weight: Any
) -> Iterator[HeldOutPredictions]:
    """Predict the held-out rows for candidates that differ only in these penalties' strength."""
    if objective.max_iter < FEW_STEPS:  # The refit may be cut short, where a warm start is not.
        return
    order = sorted(range(len(penalties)), key=lambda c: -sum(penalties[c]))
    paths = [
        [c for c in order if any(penalties[c])],
        *([c] for c in order if not any(penalties[c])),
    ]
    # Under L1 alone, an even number of classes can share a change that only these values show.
    if (
        not (penalties[order[0]].l2 or objective.n_outputs % 2)
        and "decision_function" in fits.outputs
    ):
        paths = [[c] for c in order]
    for path in filter(None, paths):
        model = _Model(objective, [penalties[c] for c in path], class_weight)
        yield from _predict_path(fits.for_candidates(path), model)
