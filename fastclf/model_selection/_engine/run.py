"""Validates candidates on every split: first through shortcuts, then by refitting what is left."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.trust import is_ours
from fastclf._core.threads.pool import Pool, configured_pool, local_pool, refit_pool
from fastclf.model_selection._engine.candidates import Candidate, by_step, group, make_candidate
from fastclf.model_selection._engine.cv_splits import LeavePOutSplits
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.refits import refit_splits
from fastclf.model_selection._engine.results import Reduction, SplitResults
from fastclf.model_selection._engine.shortcuts import is_eligible, shortcut_splits

_BATCH_VALUES = 1 << 24  # Outputs in one answer of a shortcut.
_MANY_SPLITS = 64  # Fewer are never cut up for workers: they share too much.
_REFITS_PER_TASK = 256


class RunOptions(NamedTuple):
    n_jobs: int | None
    verbose: int
    pre_dispatch: int | str | None = "2*n_jobs"


class ValidationResults(NamedTuple):
    """Results that cover every candidate on every split, once."""

    results: list[SplitResults]
    method: str
    n_refits: int


def _ranges(
    inputs: ValidationInputs, reduction: Reduction, n_candidates: int, at_least: int
) -> list[range]:
    """Cut the splits into batches whose answers fit in memory."""
    assert inputs.labels is not None
    count = inputs.cv_splits.count
    width = inputs.n_rows if reduction.with_train else inputs.cv_splits.width
    # Each batch pays for the shortcut's preparation again, so plain folds always stay together.
    rows = max(16 * inputs.n_rows, _BATCH_VALUES // (n_candidates * len(inputs.labels.classes)))
    n_batches = max(-(-count * width // rows), min(at_least, count // _MANY_SPLITS), 1)
    edges = [count * i // n_batches for i in range(n_batches + 1)]
    return [range(*pair) for pair in itertools.pairwise(edges) if pair[0] < pair[1]]


def _shortcut_tasks(
    inputs: ValidationInputs, reduction: Reduction, candidates: Sequence[Candidate], workers: int
) -> list[tuple[Reduction, list[Candidate], range]]:
    """One task is all the candidates that share work, on all the splits or on a range of them."""
    if inputs.labels is None:
        return []
    groups = by_step([c for c in candidates if not c.transformers and is_eligible(c)], 0)
    return [
        (reduction, members, ids)
        for members in groups
        if len(members) * inputs.cv_splits.count > 1
        for ids in _ranges(inputs, reduction, len(members), -(-workers // len(groups)))
    ]


def _still_to_do(
    candidates: Sequence[Candidate], results: Sequence[SplitResults], count: int
) -> list[tuple[list[Candidate], Array]]:
    """List candidates that start alike, with the splits on which they all lack a result."""
    done = {candidate.number: np.zeros(count, bool) for candidate in candidates}
    for result in results:
        done[result.candidate][result.ids] = True
    lacking = [candidate for candidate in candidates if not done[candidate.number].all()]
    return [
        (members, np.flatnonzero(~done[members[0].number]))
        for alike in by_step(lacking, 0)
        for members in group(alike, lambda candidate: done[candidate.number].tobytes())
    ]


def _refit_tasks(
    reduction: Reduction, left: Sequence[tuple[list[Candidate], Array]], n_fits: int, workers: int
) -> Iterator[tuple[Reduction, list[Candidate], Array]]:
    # Several tasks for each worker even out their loads, and keep a progress bar moving.
    fits_per_task = min(_REFITS_PER_TASK, n_fits // (16 * workers))
    for members, ids in left:
        step = max(1, fits_per_task // len(members))
        yield from ((reduction, members, ids[at : at + step]) for at in range(0, len(ids), step))


class _Run:
    """Collects results, and keeps the progress bar up to date."""

    def __init__(
        self, inputs: ValidationInputs, options: RunOptions, show: Callable[[float], None]
    ) -> None:
        self.inputs, self.options, self.show = inputs, options, show
        self.configured = configured_pool(options.n_jobs, inputs)
        self.results: list[SplitResults] = []
        self.done = 0

    def _collect(self, pool: Pool, function: Callable[..., list[SplitResults]], tasks: Any) -> None:
        for results in pool.run(function, self.inputs, tasks, self.options.pre_dispatch):
            self.results += results
            self.done += sum(len(result.ids) for result in results)
            self.show(self.done)

    def _show_part(self, size: int, fraction: float) -> None:
        self.show(self.done + size * fraction)

    def try_shortcuts(self, reduction: Reduction, candidates: Sequence[Candidate]) -> None:
        pool = self.configured or local_pool(self.options.n_jobs)
        tasks: list[Any] = _shortcut_tasks(self.inputs, reduction, candidates, pool.workers)
        if pool.backend is None:
            tasks = [(*t, functools.partial(self._show_part, len(t[1]) * len(t[2]))) for t in tasks]
        if tasks:
            self._collect(pool, shortcut_splits, tasks)

    def refit_the_rest(self, reduction: Reduction, candidates: Sequence[Candidate]) -> None:
        if not (left := _still_to_do(candidates, self.results, self.inputs.cv_splits.count)):
            return
        n_fits = sum(len(members) * len(ids) for members, ids in left)
        n_tasks = sum(len(ids) for _, ids in left)
        ours = all(is_ours(c.last.estimator) for members, _ in left for c in members)
        size = n_fits, n_tasks, self.inputs.n_cells
        pool = self.configured or refit_pool(self.options.n_jobs, *size, ours)
        self._collect(pool, refit_splits, _refit_tasks(reduction, left, n_fits, pool.workers))


def _name_method(inputs: ValidationInputs, results: Sequence[SplitResults]) -> str:
    if all(result.method == "refit" for result in results):
        return "refit"
    enumerated = isinstance(inputs.cv_splits, LeavePOutSplits) and inputs.cv_splits.width > 1
    return "enumeration" if enumerated else "update"


def run(
    inputs: ValidationInputs,
    reduction: Reduction,
    estimator: Any,
    options: RunOptions,
    settings: Sequence[dict[str, Any]] = ({},),
) -> ValidationResults:
    """Validate the estimator under each of the settings."""
    fit_params = inputs.metadata.fit
    candidates = [make_candidate(i, estimator, s, fit_params) for i, s in enumerate(settings)]
    total = len(candidates) * inputs.cv_splits.count
    with progress_bar(options.verbose, "Validating", total) as show:
        work = _Run(inputs, options, show)
        work.try_shortcuts(reduction, candidates)
        work.refit_the_rest(reduction, candidates)
    method = _name_method(inputs, work.results)
    n_refits = sum(len(result.ids) for result in work.results if result.method == "refit")
    if options.verbose:
        sys.stderr.write(f"Method: {method} ({n_refits:,} of {total:,} models were refitted)\n")
    return ValidationResults(work.results, method, n_refits)
