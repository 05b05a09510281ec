"""Validates candidates on every split: first through shortcuts, then by refitting what is left."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.pool import Pool, configured_pool, local_pool, refit_pool
from fastclf._core.progress import progress_bar
from fastclf._core.trust import is_ours
from fastclf.model_selection._candidates import Candidate, by_step, group, make_candidate
from fastclf.model_selection._offers import is_eligible, offer_splits
from fastclf.model_selection._readout import Piece, Readout
from fastclf.model_selection._refits import refit_splits
from fastclf.model_selection._schemes import Enumerated
from fastclf.model_selection._study import Study

_BATCH_VALUES = 1 << 24  # Outputs in one answer of a shortcut.
_MANY_SPLITS = 64  # Fewer are never cut up for workers: they share too much.
_REFITS_PER_TASK = 256


class Options(NamedTuple):
    n_jobs: int | None
    verbose: int
    pre_dispatch: int | str | None = "2*n_jobs"


class Outcome(NamedTuple):
    """Pieces that cover every candidate on every split, once."""

    pieces: list[Piece]
    method: str
    n_refits: int


def _ranges(study: Study, readout: Readout, n_candidates: int, at_least: int) -> list[range]:
    """Cut the splits into batches whose answers fit in memory."""
    assert study.labels is not None
    count = study.scheme.count
    width = study.n_rows if readout.with_train else study.scheme.width
    # Each batch pays for the shortcut's preparation again, so plain folds always stay together.
    rows = max(16 * study.n_rows, _BATCH_VALUES // (n_candidates * len(study.labels.classes)))
    n_batches = max(-(-count * width // rows), min(at_least, count // _MANY_SPLITS), 1)
    edges = [count * i // n_batches for i in range(n_batches + 1)]
    return [range(*pair) for pair in itertools.pairwise(edges) if pair[0] < pair[1]]


def _shortcut_tasks(
    study: Study, readout: Readout, candidates: Sequence[Candidate], workers: int
) -> list[tuple[Readout, list[Candidate], range]]:
    """One task is all the candidates that share work, on all the splits or on a range of them."""
    if study.labels is None:
        return []
    groups = by_step([c for c in candidates if not c.transformers and is_eligible(c)], 0)
    return [
        (readout, members, ids)
        for members in groups
        if len(members) * study.scheme.count > 1
        for ids in _ranges(study, readout, len(members), -(-workers // len(groups)))
    ]


def _still_to_do(
    candidates: Sequence[Candidate], pieces: Sequence[Piece], count: int
) -> list[tuple[list[Candidate], Array]]:
    """List candidates that start alike, with the splits on which they all lack a result."""
    done = {candidate.number: np.zeros(count, bool) for candidate in candidates}
    for piece in pieces:
        done[piece.candidate][piece.ids] = True
    lacking = [candidate for candidate in candidates if not done[candidate.number].all()]
    return [
        (members, np.flatnonzero(~done[members[0].number]))
        for alike in by_step(lacking, 0)
        for members in group(alike, lambda candidate: done[candidate.number].tobytes())
    ]


def _refit_tasks(
    readout: Readout, left: Sequence[tuple[list[Candidate], Array]], n_fits: int, workers: int
) -> Iterator[tuple[Readout, list[Candidate], Array]]:
    # Several tasks for each worker even out their loads, and keep a progress bar moving.
    fits_per_task = min(_REFITS_PER_TASK, n_fits // (16 * workers))
    for members, ids in left:
        step = max(1, fits_per_task // len(members))
        yield from ((readout, members, ids[at : at + step]) for at in range(0, len(ids), step))


class _Run:
    """Collects pieces, and keeps the progress bar up to date."""

    def __init__(self, study: Study, options: Options, show: Callable[[float], None]) -> None:
        self.study, self.options, self.show = study, options, show
        self.configured = configured_pool(options.n_jobs, study)
        self.pieces: list[Piece] = []
        self.done = 0

    def _collect(self, pool: Pool, function: Callable[..., list[Piece]], tasks: Any) -> None:
        for pieces in pool.run(function, self.study, tasks, self.options.pre_dispatch):
            self.pieces += pieces
            self.done += sum(len(piece.ids) for piece in pieces)
            self.show(self.done)

    def _show_part(self, size: int, fraction: float) -> None:
        self.show(self.done + size * fraction)

    def try_shortcuts(self, readout: Readout, candidates: Sequence[Candidate]) -> None:
        pool = self.configured or local_pool(self.options.n_jobs)
        tasks: list[Any] = _shortcut_tasks(self.study, readout, candidates, pool.workers)
        if pool.backend is None:
            tasks = [(*t, functools.partial(self._show_part, len(t[1]) * len(t[2]))) for t in tasks]
        if tasks:
            self._collect(pool, offer_splits, tasks)

    def refit_the_rest(self, readout: Readout, candidates: Sequence[Candidate]) -> None:
        if not (left := _still_to_do(candidates, self.pieces, self.study.scheme.count)):
            return
        n_fits = sum(len(members) * len(ids) for members, ids in left)
        n_tasks = sum(len(ids) for _, ids in left)
        ours = all(is_ours(c.last.estimator) for members, _ in left for c in members)
        size = n_fits, n_tasks, self.study.n_cells
        pool = self.configured or refit_pool(self.options.n_jobs, *size, ours)
        self._collect(pool, refit_splits, _refit_tasks(readout, left, n_fits, pool.workers))


def _name_method(study: Study, pieces: Sequence[Piece]) -> str:
    if all(piece.method == "refit" for piece in pieces):
        return "refit"
    enumerated = isinstance(study.scheme, Enumerated) and study.scheme.width > 1
    return "enumeration" if enumerated else "update"


def run(
    study: Study,
    readout: Readout,
    estimator: Any,
    options: Options,
    settings: Sequence[dict[str, Any]] = ({},),
) -> Outcome:
    """Validate the estimator under each of the settings."""
    fit_params = study.metadata.fit
    candidates = [make_candidate(i, estimator, s, fit_params) for i, s in enumerate(settings)]
    total = len(candidates) * study.scheme.count
    with progress_bar(options.verbose, "Validating", total) as show:
        work = _Run(study, options, show)
        work.try_shortcuts(readout, candidates)
        work.refit_the_rest(readout, candidates)
    method = _name_method(study, work.pieces)
    n_refits = sum(len(piece.ids) for piece in work.pieces if piece.method == "refit")
    if options.verbose:
        sys.stderr.write(f"Method: {method} ({n_refits:,} of {total:,} models were refitted)\n")
    return Outcome(work.pieces, method, n_refits)
