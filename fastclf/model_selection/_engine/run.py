"""Validates candidates on every split: in groups where they share work, and the rest by refits."""

import contextlib
import dataclasses
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.trust import is_ours
from fastclf._core.threads.pool import Pool, configured_pool, local_pool, refit_pool
from fastclf.model_selection._engine.candidates import Candidate, by_step, group, make_candidates
from fastclf.model_selection._engine.cv_splits import CvSplits, LeavePOutSplits
from fastclf.model_selection._engine.groups import (
    Advance,
    groups_after_steps,
    predict_groups,
    wanted_outputs,
)
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.nested.run import nested_groups, predict_nested
from fastclf.model_selection._engine.refits import refit_splits
from fastclf.model_selection._engine.results import Reduction, SplitResults

_BATCH_VALUES = 1 << 23  # Of one candidate's outputs, or of the shifts of one group: 64 MB.
_MANY_SPLITS = 64  # A grid's fewer splits of one table stay together: they share too much.
_REFITS_PER_TASK = 256
_WORTH_PROCESSES = 4.0  # Seconds of fitting light steps that repay starting other processes.


class RunOptions(NamedTuple):
    n_jobs: int | None
    verbose: int
    pre_dispatch: int | str | None = "2*n_jobs"


def _cut(ids: Array, n_batches: int) -> list[Array]:
    return np.array_split(ids, max(1, min(n_batches, len(ids))))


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


@dataclasses.dataclass
class _Run:
    """One list of fits, and the results so far."""

    inputs: ValidationInputs
    reduction: Reduction
    cv_splits: CvSplits
    options: RunOptions
    advance: Advance
    configured: Pool | None
    results: list[SplitResults] = dataclasses.field(default_factory=list)

    def _collect(
        self, pool: Pool, function: Callable[..., Any], work: Sequence[tuple[Any, ...]]
    ) -> None:
        """Call ``function(inputs, reduction, *arguments, splits, ids)`` for each piece of work."""
        here = (self.advance,) if pool.backend is None else ()
        tasks = ((self.reduction, *w[:-1], self.cv_splits.take(w[-1]), w[-1], *here) for w in work)
        for results in (
            pool.run(function, self.inputs, tasks, self.options.pre_dispatch) if work else ()
        ):
            self.results += results
            if not here:
                self.advance(sum(len(result.ids) for result in results))

    def _wants(self, candidate: Candidate) -> bool:
        return wanted_outputs(self.inputs, self.reduction, candidate) is not None

    def _n_batches(self, has_steps: bool) -> int:
        """Count the batches of splits whose outputs, row numbers and statistics fit in memory."""
        inputs, count = self.inputs, self.cv_splits.count
        width = inputs.n_rows if self.reduction.with_train else self.cv_splits.width
        # Each batch pays for a shortcut's preparation again, so plain folds always stay together.
        rows = max(16 * inputs.n_rows, _BATCH_VALUES // max(2, len(inputs.classes)))
        columns = count * inputs.n_columns * has_steps
        return max(-(-count * width // rows), -(-columns // _BATCH_VALUES))

    def in_groups(self, candidates: Sequence[Candidate]) -> None:
        """Run the candidates that need no step fitted in Python."""
        pool, ids = (
            self.configured or local_pool(self.options.n_jobs),
            np.arange(self.cv_splits.count),
        )
        groups = by_step([c for c in candidates if c.grouped_from == 0 and self._wants(c)], 0)
        groups = [alike for members in groups for alike in group(members, lambda c: c.last.name)]
        listed = self.cv_splits.take(ids[:1]).trains is not None
        work = []
        for members in groups if len(candidates) * len(ids) > 1 else ():
            has_steps = bool(members[0].transformers)
            share_little = has_steps or listed or len(members) == 1
            parts = len(ids) if share_little else len(ids) // _MANY_SPLITS
            n_batches = max(self._n_batches(has_steps), min(-(-pool.workers // len(groups)), parts))
            work += [(members, part) for part in _cut(ids, n_batches)]
        self._collect(pool, predict_groups, work)

    def nested(self, candidates: Sequence[Candidate]) -> None:
        """Run the candidates that validate a model of their own."""
        pool, ids = (
            self.configured or local_pool(self.options.n_jobs),
            np.arange(self.cv_splits.count),
        )
        n_batches = max(pool.workers, 8 * len(ids) * self.inputs.n_rows // _BATCH_VALUES)
        n_jobs = self.options.n_jobs if pool.backend is None else None
        groups = nested_groups(candidates)
        work = [(g, run_fits, n_jobs, part) for g in groups for part in _cut(ids, n_batches)]
        self._collect(pool, predict_nested, work)

    def refit_the_rest(self, candidates: Sequence[Candidate]) -> None:
        if not (left := _still_to_do(candidates, self.results, self.cv_splits.count)):
            return
        pool = self.configured or self._refit_pool(left)
        # Several tasks for each worker even out their loads.
        n_fits = sum(len(members) * len(ids) for members, ids in left)
        per_task = max(1, min(_REFITS_PER_TASK, n_fits // (16 * pool.workers)))
        work = []
        for members, ids in left:
            n_batches = -(-len(ids) * len(members) // per_task)
            if any(groups_after_steps(self.inputs, self.reduction, c) for c in members):
                n_batches = max(self._n_batches(False), 4 * (pool.workers - 1))
            work += [(members, part) for part in _cut(ids, n_batches)]
        self._collect(pool, refit_splits, work)

    def _refit_pool(self, left: Sequence[tuple[list[Candidate], Array]]) -> Pool:
        candidates = list(itertools.chain(*(members for members, _ in left)))
        n_tasks, cells = sum(len(ids) for _, ids in left), self.inputs.n_cells
        light = all(candidate.has_light_steps for candidate in candidates)
        if light and all(groups_after_steps(self.inputs, self.reduction, c) for c in candidates):
            # The last step brings its own threads. The others take some milliseconds, and a pass.
            if n_tasks * (5e-3 + 2e-7 * cells) < _WORTH_PROCESSES:
                return local_pool(self.options.n_jobs)
            light = False
        ours = light and all(is_ours(candidate.last.estimator) for candidate in candidates)
        n_fits = sum(len(members) * len(ids) for members, ids in left)
        return refit_pool(self.options.n_jobs, n_fits, n_tasks, cells, ours)


def run_fits(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    cv_splits: CvSplits,
    n_jobs: int | None,
    advance: Advance,
    pre_dispatch: int | str | None = "2*n_jobs",
) -> list[SplitResults]:
    """Return results that cover every candidate on every split, once."""
    options = RunOptions(n_jobs, 0, pre_dispatch)
    work = _Run(inputs, reduction, cv_splits, options, advance, configured_pool(n_jobs, inputs))
    work.in_groups(candidates)
    work.nested(candidates)
    work.refit_the_rest(candidates)
    return work.results


class LabelledTuple(tuple[Any, ...]):
    """scikit-learn's tuple of results, which also says how they were computed."""

    method: str
    n_refits: int


class Validation:
    """Runs lists of fits, and says how. Use it as a context: at its end, `verbose` reports.

    If `total`, the number of fits to come, is not known, each list has a progress bar of its own.
    """

    def __init__(self, options: RunOptions, total: int | None = None) -> None:
        self.options, self._total, self._bar = options, total, contextlib.ExitStack()
        self.method, self.n_fits, self.n_refits = "refit", 0, 0

    def __enter__(self) -> "Validation":
        self._advance = self._total and self._bar.enter_context(self._progress(self._total))
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._bar.close()
        if self.options.verbose and failure is None:
            refitted = f"{self.n_refits:,} of {self.n_fits:,} models were refitted"
            sys.stderr.write(f"Method: {self.method} ({refitted})\n")

    @contextlib.contextmanager
    def _progress(self, total: int) -> Iterator[Advance]:
        done = [0.0]
        with progress_bar(self.options.verbose, "Validating", total) as show:

            def advance(count: float) -> None:
                done[0] += count
                show(done[0])

            yield advance
            show(total)

    def add_refits(self, count: int) -> None:
        """Count models that the caller has fitted one by one."""
        self.n_fits, self.n_refits = self.n_fits + count, self.n_refits + count
        if self._advance:
            self._advance(count)

    def label(self, values: tuple[Any, ...]) -> Any:
        """Give a function's results the attributes `method` and `n_refits`."""
        labelled = LabelledTuple(values)
        labelled.method, labelled.n_refits = self.method, self.n_refits
        return labelled

    def run(
        self,
        inputs: ValidationInputs,
        reduction: Reduction,
        estimator: Any,
        cv_splits: CvSplits,
        settings: Sequence[dict[str, Any]] = ({},),
    ) -> list[SplitResults]:
        """Validate the estimator under each of the settings."""
        candidates = make_candidates(estimator, settings, inputs.metadata.fit)
        n_jobs, _, pre_dispatch = self.options
        with contextlib.ExitStack() as stack:
            total = len(candidates) * cv_splits.count
            advance = self._advance or stack.enter_context(self._progress(total))
            results = run_fits(
                inputs, reduction, candidates, cv_splits, n_jobs, advance, pre_dispatch
            )
        n_refits = sum(len(result.ids) for result in results if result.method == "refit")
        self.n_fits, self.n_refits = self.n_fits + total, self.n_refits + n_refits
        if n_refits < total:
            enumerated = isinstance(cv_splits, LeavePOutSplits) and cv_splits.width > 1
            self.method = "enumeration" if enumerated else "update"
        return results
