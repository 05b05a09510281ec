"""An estimator that learns from held-out outputs how to correct them, within many splits."""

import contextlib
import copy
import dataclasses
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import Splits, bounded_ranges
from fastclf.model_selection._engine.candidates import Candidate, make_candidates, params_under
from fastclf.model_selection._engine.cv_splits import INDICES_AT_ONCE, join_splits
from fastclf.model_selection._engine.held_out import HeldOutOutputs, Methods, by_split, cut
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.nested.fits import NestedFits
from fastclf.model_selection._engine.results import Reduction, SplitOutputs, SplitResults

_OUTPUTS_AT_ONCE = 1 << 23


class InnerSplits(NamedTuple):
    """The fits that an estimator makes of its training rows."""

    splits: Splits  #: It learns from their held-out outputs.
    #: The training rows of one further model, which it keeps. With None, it keeps the splits' own.
    kept: Array | None


class Postprocessor(Protocol):
    """What an estimator's ``_postprocessor(fit_params)`` returns: its `fit`, in separate steps."""

    estimator: Any  #: The model inside.
    metadata: Metadata
    cv: Any

    def plan(self, inputs: ValidationInputs, cv: Any) -> InnerSplits:
        """Split the training rows."""

    def methods(self, outputs: frozenset[str]) -> Methods:
        """Name the inner model's methods that it takes to fit, and then to give these outputs."""

    def predict(
        self,
        inputs: ValidationInputs,
        held_out: Sequence[SplitOutputs],
        new: Sequence[SplitOutputs],
        outputs: frozenset[str],
    ) -> dict[str, Array]:
        """Learn from each split's outputs, and correct those of the kept models for `new` rows."""


class _OuterSplit(NamedTuple):
    """One outer split, and its inner fits. Each predicts its own held-out rows, and then `new`."""

    position: int
    new: list[Array]  #: The segments that the reduction wants.
    fits: Splits
    n_held_out: Array  #: For each fit: none for a model that is only kept.


def _plan(fits: NestedFits, post: Postprocessor, position: int, with_train: bool) -> _OuterSplit:
    # Each outer split would fit a clone, whose splitter starts from the same random state.
    plan = post.plan(fits.training_inputs(position), copy.deepcopy(post.cv))
    inner, train = fits.within(position, plan.splits), fits.outer.train(position)
    new = [fits.outer.held_out(position), train][: 1 + with_train]
    tests, trains = [inner.held_out(s) for s in range(len(inner))], [*(inner.trains or ())]
    if not all(map(len, [*new, *tests])):
        raise ValueError("A split holds out no rows.")
    if plan.kept is None:
        sizes, tests = inner.sizes, [np.concatenate([test, *new]) for test in tests]
    else:
        sizes, tests = np.append(inner.sizes, 0), [*tests, np.concatenate(new)]
        trains.append(train[plan.kept])
    permutations = inner.permutations and [inner.permutations[0]] * len(tests)
    joined = dataclasses.replace(Splits.of(inner.n_rows, tests, trains), permutations=permutations)
    return _OuterSplit(position, new, joined, sizes)


def _batches(
    fits: NestedFits, post: Postprocessor, with_train: bool
) -> Iterator[list[_OuterSplit]]:
    """Yield outer splits, as many at a time as their row numbers and outputs allow."""
    batch, n_indices, n_outputs = [], 0, 0
    for position in range(len(fits.outer)):
        with contextlib.suppress(ValueError):
            batch.append(outer := _plan(fits, post, position, with_train))
            n_indices += outer.fits.train_sizes.sum()
            n_outputs += len(outer.fits.test) * len(fits.inputs.classes)
        if n_indices > INDICES_AT_ONCE or n_outputs > _OUTPUTS_AT_ONCE:
            yield batch
            batch, n_indices, n_outputs = [], 0, 0
    if batch:
        yield batch


def _predict(
    inputs: ValidationInputs,
    post: Postprocessor,
    outer: _OuterSplit,
    results: Sequence[SplitResults],
    outputs: frozenset[str],
) -> SplitOutputs | None:
    """Return one outer split's outputs, or None if it needs a real fit."""
    held_out, new = [], []
    for result, size in zip(results, outer.n_held_out.tolist(), strict=True):
        if result.error is not None or not np.array_equal(result.value.known, inputs.classes):
            return None
        if size:
            held_out.append(cut(result.value, 0, size))
        if size < len(result.value.rows):
            new.append(cut(result.value, size, len(result.value.rows)))
    try:
        found = post.predict(inputs, held_out, new, outputs)
    except (ValueError, TypeError):
        return None
    return new[0]._replace(starts=np.cumsum([0, *map(len, outer.new)]), outputs=found)


def _joined(parts: Sequence[SplitOutputs]) -> SplitOutputs:
    rows, target_rows, starts, known, outputs = zip(*parts, strict=True)
    return SplitOutputs(
        np.concatenate(rows),
        np.concatenate(target_rows),
        np.concatenate([[0], *map(np.diff, starts)]).cumsum(),
        known[0],
        {name: np.concatenate([own[name] for own in outputs]) for name in outputs[0]},
    )


def _reduce(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidate: Candidate,
    post: Postprocessor,
    batch: Sequence[_OuterSplit],
    results: Sequence[SplitResults],
) -> Iterator[SplitResults]:
    """Turn one candidate's inner results, one for each fit, into those of the outer splits."""
    started, first, done = time.perf_counter(), 0, {}
    outputs = reduction.outputs(inputs, candidate.whole) or frozenset()
    for outer in batch:
        own, first = results[first : first + len(outer.fits)], first + len(outer.fits)
        if found := _predict(inputs, post, outer, own, outputs):
            done[outer.position] = found
    if done:
        fitted = time.perf_counter()
        value = reduction.of_outputs(inputs, _joined([*done.values()]))
        fitting = fitted - started + sum(r.fit_time + r.score_time for r in results)
        times = fitting / len(batch), (time.perf_counter() - fitted) / len(done)
        method = "refit" if all(result.method == "refit" for result in results) else "update"
        yield SplitResults(candidate.number, np.array([*done]), value, *times, method)


def predict_postprocessed(
    fits: NestedFits, reduction: Reduction, candidates: Sequence[Candidate]
) -> Iterator[SplitResults]:
    """Predict with candidates that differ only in the model inside, whose fits then share work."""
    inputs, outputs = fits.inputs, {reduction.outputs(fits.inputs, c.whole) for c in candidates}
    if (wanted := outputs.pop()) is None or outputs or "predict_log_proba" in wanted:
        return
    try:
        posts = [c.whole._postprocessor(inputs.metadata.fit) for c in candidates]
        reader = HeldOutOutputs(posts[0].methods(wanted), raises=False)
    except ValueError:
        return
    fits, inner = fits.with_metadata(posts[0].metadata), []
    for candidate, post in zip(candidates, posts, strict=True):
        setting = params_under("estimator", candidate.setting)
        inner += make_candidates(post.estimator, [setting], post.metadata.fit)
    for batch in _batches(fits, posts[0], reduction.with_train):
        splits = join_splits([outer.fits for outer in batch])
        sizes = np.full(len(inner), len(splits.test) * len(inputs.classes))
        for some in bounded_ranges(sizes, _OUTPUTS_AT_ONCE):
            try:
                found = fits.run(reader, [inner[c] for c in some], splits, len(some) * len(batch))
            except Exception:  # noqa: BLE001 (Each split now fails or succeeds by itself.)
                continue
            for c, results in zip(some, by_split(found, len(some), len(splits)), strict=True):
                yield from _reduce(inputs, reduction, candidates[c], posts[c], batch, results)
