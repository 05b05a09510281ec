"""A search within each of many splits. The same round of every split joins one list of fits."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastclf.model_selection._engine.candidates import (
    Candidate,
    group,
    make_candidates,
    setting_key,
)
from fastclf.model_selection._engine.cv_splits import INDICES_AT_ONCE, join_splits
from fastclf.model_selection._engine.nested.fits import NestedFits
from fastclf.model_selection._engine.results import Reduction, SplitResults
from fastclf.model_selection._engine.search_rounds import (
    Round,
    SearchRounds,
    search_metadata,
    search_scores,
)
from fastclf.model_selection._scoring.scores import Scores

_SEARCHING = 0.9  # Of the progress bar. The rest is the winners' fits.


def _own_copy(search: Any) -> Any:
    """Copy what a search changes as it runs. Unlike a clone's, its grid keeps the same objects."""
    own = copy.copy(search)
    own.verbose, own.cv = 0, copy.deepcopy(search.cv)
    if hasattr(search, "random_state"):
        own.random_state = copy.deepcopy(search.random_state)
    return own


class _NestedSearch:
    """One search for each outer split, all at the same round."""

    def __init__(self, fits: NestedFits, search: Any) -> None:
        self._search, self._scores = search, search_scores(search)
        metadata = search_metadata(search, self._scores, fits.inputs.metadata.fit)
        self.fits = fits.with_metadata(metadata)
        self._candidates: dict[Any, Candidate] = {}
        self.rounds = [
            SearchRounds(_own_copy(search), self.fits.training_inputs(position))
            for position in range(len(fits.outer))
        ]

    def candidates(self, settings: Sequence[dict[str, Any]]) -> list[Candidate]:
        keys, params = [*map(setting_key, settings)], self.fits.inputs.metadata.fit
        for key, setting in zip(keys, settings, strict=True):
            if key not in self._candidates:
                (self._candidates[key],) = make_candidates(
                    self._search.estimator, [setting], params
                )
        return [self._candidates[key] for key in keys]

    def choose(self) -> list[dict[str, Any]]:
        """Run every search to its end, and return each one's best parameters."""
        share = _SEARCHING  # The first round stands for all of them.
        while pending := [(p, r) for p, s in enumerate(self.rounds) if (r := s.next_round())]:
            for alike in group(pending, lambda item: tuple(map(setting_key, item[1].settings))):
                n_indices = alike[0][1].cv_splits.count * self.fits.outer.n_rows
                step = max(1, INDICES_AT_ONCE // n_indices)
                for first in range(0, len(alike), step):
                    self._run_round(alike[first : first + step], share)
            share = 0.0
        return [rounds.choose()["best_params_"] for rounds in self.rounds]

    def _run_round(self, rounds: list[tuple[int, Round]], share: float) -> None:
        """Run the same candidates within several outer splits."""
        settings, cv_splits, _ = rounds[0][1]
        ids = np.arange(cv_splits.count)
        splits = join_splits([self.fits.within(p, r.cv_splits.take(ids)) for p, r in rounds])
        candidates = self.candidates(settings)
        results = self.fits.run(self._scores, candidates, splits, share * len(rounds))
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


def predict_searches(
    fits: NestedFits, reduction: Reduction, candidate: Candidate
) -> list[SplitResults]:
    """Search within each split, and predict with its winner."""
    search = candidate.whole
    if isinstance(reduction, Scores):
        if (scores := reduction.of_winner(fits.inputs, search)) is None:
            return []
        reduction = scores
    elif reduction.outputs(fits.inputs, search) is None:
        return []
    try:
        work = _NestedSearch(fits, search)
        winners = work.choose()
    except Exception:  # noqa: BLE001 (Each search now fails or succeeds by itself.)
        return []
    results, searching = [], np.array([rounds.seconds for rounds in work.rounds])
    for alike in group(range(len(winners)), lambda position: setting_key(winners[position])):
        positions, winner = np.array(alike), work.candidates([winners[alike[0]]])
        worth = (1 - _SEARCHING) * len(alike)
        for result in work.fits.run(reduction, winner, fits.outer.take(positions), worth):
            own = positions[result.ids]
            seconds = result.fit_time + float(searching[own].mean())
            results.append(result._replace(candidate=candidate.number, ids=own, fit_time=seconds))
    return results
