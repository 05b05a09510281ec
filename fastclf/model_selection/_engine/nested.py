"""A search within each of many splits. The same round of every split joins one list of fits."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.internals.sklearn import has_callbacks
from fastclf._core.protocols.splits import Splits
from fastclf._core.protocols.trust import is_ours
from fastclf.model_selection._engine.candidates import (
    Candidate,
    group,
    make_candidates,
    setting_key,
)
from fastclf.model_selection._engine.cv_splits import ListedSplits, join_splits
from fastclf.model_selection._engine.groups import Advance
from fastclf.model_selection._engine.inputs import ValidationInputs, routing_enabled
from fastclf.model_selection._engine.results import Reduction, SplitResults
from fastclf.model_selection._engine.search_rounds import (
    Round,
    SearchRounds,
    search_metadata,
    search_scores,
)
from fastclf.model_selection._scoring.scores import Scores

#: `run.run_fits`, which calls this module, and is called back for each round.
RunFits = Callable[..., list[SplitResults]]
_INDICES_AT_ONCE = 1 << 23
_SEARCHING = 0.9  # Of the progress bar. The rest is the winners' fits.


def is_joinable(candidate: Candidate) -> bool:
    """Say whether a candidate is one of our searches, round an estimator that gains by groups."""
    search = candidate.last.estimator
    if candidate.last.name is not None or not (is_ours(search) and hasattr(search, "_run_search")):
        return False
    if not search.refit or has_callbacks(search) or routing_enabled():
        return False
    (inner,) = make_candidates(search.estimator, [{}], {})
    return inner.grouped_from is not None or is_joinable(inner)


def _own_copy(search: Any) -> Any:
    """Copy what a search changes as it runs. Unlike a clone's, its grid keeps the same objects."""
    own = copy.copy(search)
    own.verbose, own.cv = 0, copy.deepcopy(search.cv)
    if hasattr(search, "random_state"):
        own.random_state = copy.deepcopy(search.random_state)
    return own


def _within(outer: Splits, position: int, inner: Splits) -> Splits:
    """Renumber the splits of one outer split's training rows as rows of the whole table."""
    rows = frozen(outer.train(position), np.intp)
    trains = [rows[inner.train(s)] for s in range(len(inner))]
    permutations = outer.permutations and [outer.permutations[position]] * len(inner)
    return Splits(outer.n_rows, rows[inner.test], inner.starts, trains, permutations)


def _scaled(advance: Advance, factor: float, count: float) -> None:
    advance(factor * count)


class _NestedSearch:
    """One search for each outer split, all at the same round."""

    def __init__(
        self,
        inputs: ValidationInputs,
        search: Any,
        outer: Splits,
        run_fits: RunFits,
        n_jobs: int | None,
    ) -> None:
        self._search, self._outer, self._run_fits = search, outer, run_fits
        self._n_jobs = search.n_jobs if n_jobs is None else n_jobs
        self._scores = search_scores(search)
        self._inputs = inputs.with_metadata(
            search_metadata(search, self._scores, inputs.metadata.fit)
        )
        self._candidates: dict[Any, Candidate] = {}
        self.rounds: list[SearchRounds] = []

    def run(
        self,
        reduction: Reduction,
        settings: Sequence[dict[str, Any]],
        splits: Splits,
        advance: Advance,
    ) -> list[SplitResults]:
        candidates = []
        for number, setting in enumerate(settings):
            if (key := setting_key(setting)) not in self._candidates:
                fit_params = self._inputs.metadata.fit
                (self._candidates[key],) = make_candidates(
                    self._search.estimator, [setting], fit_params
                )
            candidates.append(dataclasses.replace(self._candidates[key], number=number))
        return self._run_fits(
            self._inputs, reduction, candidates, ListedSplits(splits), self._n_jobs, advance
        )

    def choose(self, advance: Advance) -> list[dict[str, Any]]:
        """Run every search to its end, and return each one's best parameters."""
        for position in range(len(self._outer)):
            rows = self._outer.train(position)
            inputs = self._inputs.subset(rows, self._outer.target_rows(position, rows))
            self.rounds.append(SearchRounds(_own_copy(self._search), inputs))
        share = _SEARCHING  # The first round stands for all of them.
        while pending := [(p, r) for p, s in enumerate(self.rounds) if (r := s.next_round())]:
            for alike in group(pending, lambda item: tuple(map(setting_key, item[1].settings))):
                settings, cv_splits, _ = alike[0][1]
                step = max(1, _INDICES_AT_ONCE // (cv_splits.count * self._outer.n_rows))
                each = functools.partial(_scaled, advance, share / cv_splits.count / len(settings))
                for first in range(0, len(alike), step):
                    self._run_round(alike[first : first + step], each)
            share = 0.0
        return [rounds.choose()["best_params_"] for rounds in self.rounds]

    def _run_round(self, rounds: list[tuple[int, Round]], advance: Advance) -> None:
        """Run the same candidates within several outer splits."""
        settings, cv_splits, _ = rounds[0][1]
        ids = np.arange(cv_splits.count)
        splits = join_splits([_within(self._outer, p, r.cv_splits.take(ids)) for p, r in rounds])
        results = self.run(self._scores, settings, splits, advance)
        table = self._scores.tabulate(results, (len(settings), len(splits)))
        fitted = np.zeros(len(splits), bool)
        for result in results:
            fitted[result.ids] |= result.error is None
        for own, (position, done) in zip(
            np.split(np.arange(len(splits)), len(rounds)), rounds, strict=True
        ):
            if not fitted[own].any():
                raise ValueError("All the fits of one search failed.")
            self.rounds[position].record(
                done, {key: v.take(own, axis=1) for key, v in table.items()}
            )


def predict_nested(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidate: Candidate,
    run_fits: RunFits,
    n_jobs: int | None,
    splits: Splits,
    ids: Array,
    advance: Advance = lambda _: None,
) -> list[SplitResults]:
    """Search within each split, and predict with its winner. A failure leaves all to `fit`."""
    search = candidate.last.estimator
    if isinstance(reduction, Scores):
        if (scores := reduction.of_winner(inputs, search)) is None:
            return []
        reduction = scores
    elif reduction.outputs(inputs, search) is None:
        return []
    try:
        work = _NestedSearch(inputs, search, splits, run_fits, n_jobs)
        winners = work.choose(advance)
    except Exception:  # noqa: BLE001 (Each search now fails or succeeds by itself.)
        return []
    results, each = [], functools.partial(_scaled, advance, 1 - _SEARCHING)
    searching = np.array([rounds.seconds for rounds in work.rounds])
    for alike in group(range(len(splits)), lambda position: setting_key(winners[position])):
        positions = np.array(alike)
        for result in work.run(reduction, [winners[alike[0]]], splits.take(positions), each):
            own = positions[result.ids]
            seconds = result.fit_time + float(searching[own].mean())
            results.append(
                result._replace(candidate=candidate.number, ids=ids[own], fit_time=seconds)
            )
    return results
