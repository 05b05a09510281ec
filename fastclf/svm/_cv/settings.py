"""What a candidate's parameters come to on each split."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, frozen
from fastclf._core.checks import check_weights, weigh_labels
from fastclf._core.protocols.splits import SplitTable, TrainingSets
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._pairwise.space import make_kernel
from fastclf.svm._cv.loops.tables import ScaledRows, variances
from fastclf.svm._cv.platt import probabilities
from fastclf.svm._smo.dual_problem import IndexLists

#: Rows of training sets, or decision values, that are held at a time.
AT_ONCE = 1 << 21


def uses_gamma(model: Any) -> bool:
    return model.kernel not in ("linear", "precomputed")


def paths_of(candidates: Sequence[Any]) -> list[list[int]]:
    """Group the positions of candidates that differ only in C, each group by ascending C."""
    groups: dict[Any, list[int]] = {}
    for c in sorted(range(len(candidates)), key=lambda c: candidates[c]._dual_form.C):
        gamma = uses_gamma(candidates[c]) and candidates[c].gamma
        groups.setdefault((gamma, candidates[c]._dual_form[1:]), []).append(c)
    return list(groups.values())


def scaled_rows(table: SplitTable, positions: Array) -> ScaledRows:
    """Return dense rows with the scalings of some splits."""
    X, plain = table.data.X, np.ones((1, table.data.X.shape[1]))
    parts = [part[positions] for part in table.scaling] if table.scaling else [0 * plain, plain]
    return ScaledRows(X, frozen(parts[0]), frozen(parts[1]), np.empty(0))


def _counted_batches(model: Any, table: SplitTable) -> Iterator[SplitTable]:
    """Yield batches of splits, with the weights that count in the model's statistics."""
    if not model._weighs_statistics:
        table = dataclasses.replace(table, data=table.data._replace(weights=None))
    return table.batches(AT_ONCE)


def _scale_gammas(table: SplitTable) -> Array:
    (starts, rows, _, weights), X = table.training_sets(), table.data.X
    if sparse.issparse(X):
        parts = enumerate(map(slice, starts, starts[1:]))
        kernels = (
            make_kernel("rbf", "scale", 0, 1, table.features(s, rows[own]), weights[own])
            for s, own in parts
        )
        return np.array([kernel.gamma for kernel in kernels])
    found, lists = np.empty(len(starts) - 1), IndexLists(rows, starts[:-1], starts[1:])
    source = scaled_rows(table, np.arange(len(found)))
    variances(len(found), source, lists, weights, found, cost=len(rows) * (5 + X.shape[1] / 3))
    if not np.isfinite(found).all():
        raise ValueError("The variance of X overflows float64.")
    return np.divide(1 / X.shape[1], found, out=np.ones(len(found)), where=found > 0)


def split_gammas(model: Any, table: SplitTable) -> Array:
    """Return a candidate's gamma on each split, or 1 if its kernel has none."""
    if uses_gamma(model) and model.gamma == "scale":
        return np.concatenate([*map(_scale_gammas, _counted_batches(model, table))])
    gamma = 1 / table.data.X.shape[1] if model.gamma == "auto" else model.gamma
    return np.full(len(table.splits), float(gamma) if uses_gamma(model) else 1.0)


def class_masses(sets: TrainingSets, n_classes: int) -> Array:
    """Add up each split's weights by class."""
    splits = np.repeat(np.arange(len(sets.starts) - 1), np.diff(sets.starts))
    masses = np.bincount(
        splits * n_classes + sets.targets, sets.weights, (len(sets.starts) - 1) * n_classes
    )
    return masses.reshape(-1, n_classes)


def class_weights(model: Any, table: SplitTable) -> Array:
    """Return the factor of C for each split and side."""
    classes = table.data.classes
    if getattr(model, "class_weight", None) is None:
        return np.ones((len(table.splits), max(2, len(classes))))
    if model.class_weight == "balanced":
        masses = np.concatenate(
            [class_masses(b.training_sets(), len(classes)) for b in _counted_batches(model, table)]
        )
        return np.asarray(masses.mean(axis=1, keepdims=True) / masses)
    labels = weigh_labels(classes, check_weights(None, len(classes)), model.class_weight)
    if len(labels.classes) < len(classes):
        raise ValueError("A class has no weight, so the refits have fewer classes.")
    return np.tile(labels.class_weights, (len(table.splits), 1))


def read_values(
    fits: FitGroup[Any], c: int, values: Array, sigmoids: Array | None = None
) -> HeldOutPredictions:
    """Turn a candidate's values for each row and pair into outputs. NaN declines their split."""
    sound, names = np.isfinite(values).all(axis=1), fits.outputs - {"predict_proba"}
    outputs = {name: fits.candidates[c]._read(values, name) for name in names}
    if sigmoids is not None:
        outputs["predict_proba"] = probabilities(fits, c, values, sigmoids)
        sound = np.isfinite(outputs["predict_proba"][:, 0])
    return fits.predictions(c, outputs, np.logical_or.reduceat(~sound, fits.splits.starts[:-1]))
