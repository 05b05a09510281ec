"""The state of one search. scikit-learn's `_run_search` says which candidates each round tries."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import LeaveOneOut, LeavePOut

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import (
    begin_search,
    best_index,
    check_parameters,
    check_refit,
    run_search,
    takes_sample_weight,
)
from fastclf.model_selection._engine.cv_splits import LeavePOutSplits, ListedSplits
from fastclf.model_selection._engine.inputs import (
    Metadata,
    ValidationInputs,
    route,
    routing_enabled,
)
from fastclf.model_selection._scoring.cv_results import format_results
from fastclf.model_selection._scoring.scores import Scores, is_multimetric


def search_scores(search: Any) -> Scores:
    """Check a search's parameters, and return the reduction that scores its candidates."""
    check_parameters(search)
    scores = Scores(search.estimator, search.scoring, search.error_score, search.return_train_score)
    if is_multimetric(search.scoring):
        check_refit(search, scores.scorers)
    return scores


def _takes_weights(scorer: Any) -> bool:
    if not (takes := takes_sample_weight(scorer)):
        warnings.warn(f"The scoring {scorer} does not support sample_weight.", stacklevel=2)
    return takes


def search_metadata(search: Any, scores: Scores, params: dict[str, Any]) -> Metadata:
    """Share out the arguments of a search's `fit`. Weights weigh the scores as well."""
    if routing_enabled():
        return route(search.estimator, search.cv, scores.scorers, None, params)
    params = dict(params)
    groups, weights = params.pop("groups", None), params.get("sample_weight")
    weighted = {
        name: {"sample_weight": weights}
        for name, scorer in scores.scorers.items()
        if weights is not None and _takes_weights(scorer)
    }
    return Metadata(params, {"groups": groups}, weighted)


class Round(NamedTuple):
    """Candidates to validate on the same splits."""

    settings: list[dict[str, Any]]
    cv_splits: ListedSplits | LeavePOutSplits
    columns: dict[str, list[Any]]  #: Further columns of `cv_results_`.


class _PendingRoundError(Exception):
    """Leaves `_run_search` at a round that has no results yet."""


class _ReadSplits:
    """A splitter of splits that could be read only once."""

    def __init__(self, cv_splits: ListedSplits | LeavePOutSplits) -> None:
        self.cv_splits = cv_splits

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return self.cv_splits.count

    def split(self, *_: Any, **__: Any) -> Iterator[tuple[Array, Array]]:
        splits = self.cv_splits.take(np.arange(self.cv_splits.count))
        return ((splits.train(s), splits.held_out(s)) for s in range(len(splits)))


class SearchRounds:
    """The rounds that a search has run on some rows."""

    def __init__(self, search: Any, inputs: ValidationInputs) -> None:
        self._search, self._inputs, self._cv = search, inputs, inputs.splitter(search.cv)
        # A splitter may draw from the same generator as the candidates, and must come after them.
        if type(self._cv) in (LeaveOneOut, LeavePOut) or not hasattr(self._cv, "split"):
            self._cv = _ReadSplits(self._read(self._cv))
        begin_search(search, self._cv, inputs.X, inputs.y, inputs.metadata.split)
        self._rounds: list[Round] = []
        self._tables: list[dict[str, Array]] = []
        self._replies: list[dict[str, Any]] = []

    def _read(self, cv: Any) -> ListedSplits | LeavePOutSplits:
        if isinstance(cv, _ReadSplits):
            return cv.cv_splits
        return self._inputs.read_all(cv, self._search.max_splits)

    @property
    def seconds(self) -> float:
        """The time of all the fits so far."""
        return sum(float((t["fit_time"] + t["score_time"]).sum()) for t in self._tables)

    def plan(
        self, candidates: Iterable[Any], cv: Any = None, more_results: Any = None, **_: Any
    ) -> Round:
        """Read the arguments with which `_run_search` asks for a round."""
        if not (settings := list(candidates)):
            raise ValueError(
                "There are no candidates: the grid or the sample of parameters is empty."
            )
        cv_splits = self._read(cv or self._cv)
        if cv_splits.count != self._search.n_splits_:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {self._search.n_splits_} splits, got {cv_splits.count}."
            )
        return Round(settings, cv_splits, more_results or {})

    def record(self, done: Round, table: dict[str, Array]) -> dict[str, Any]:
        """Add a round's times and scores. Return `cv_results_` so far."""
        self._rounds.append(done._replace(cv_splits=None))  # type: ignore[arg-type]
        self._tables.append(table)
        joined = {key: np.concatenate([t[key] for t in self._tables]) for key in table}
        settings = [setting for r in self._rounds for setting in r.settings]
        columns = {
            key: np.concatenate([r.columns[key] for r in self._rounds]) for key in done.columns
        }
        self._replies.append(columns | format_results(joined, settings))
        return self._replies[-1]

    def next_round(self) -> Round | None:
        """Replay the search up to the first round that has not run, or to its end."""
        replies = iter(self._replies)

        def evaluate(*args: Any, **options: Any) -> dict[str, Any]:
            if (reply := next(replies, None)) is None:
                raise _PendingRoundError(self.plan(*args, **options))
            return reply

        try:
            run_search(self._search, evaluate)
        except _PendingRoundError as pending:
            return pending.args[0]
        return None

    def choose(self) -> dict[str, Any]:
        """Return the search's fitted attributes that follow from its scores."""
        search, results = self._search, self._replies[-1]
        metrics = [key.removeprefix("test_") for key in self._tables[-1] if key.startswith("test_")]
        multimetric = is_multimetric(search.scoring) or metrics != ["score"]
        if multimetric:
            check_refit(search, metrics)
        fitted: dict[str, Any] = {"multimetric_": multimetric, "cv_results_": results}
        if search.refit or not multimetric:
            metric = search.refit if multimetric else "score"
            fitted["best_index_"] = best = best_index(search, metric, results)
            fitted["best_params_"] = results["params"][best]
            if not callable(search.refit):
                fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        return fitted
