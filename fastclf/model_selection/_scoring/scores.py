"""Scores each split, from a fitted model or from its outputs alone."""

import collections
import copy
import functools
import itertools
import numbers
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring, get_scorer
from sklearn.pipeline import Pipeline

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import ScorerParts, response_methods
from fastclf._core.protocols.trust import has_shortcuts
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import (
    RowSubset,
    SplitOutputs,
    SplitResults,
    predict_subsets,
)
from fastclf.model_selection._scoring.segments import Segments
from fastclf.model_selection._scoring.split_metrics import SplitMetric


def is_multimetric(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def single_metric(scoring: Any, function: str) -> dict[str, Any]:
    """Name the one metric that a function takes "score"."""
    if is_multimetric(scoring):
        raise ValueError(
            f"The 'scoring' of {function} is one metric. Only cross_validate and the searches take "
            "several."
        )
    return {"score": scoring}


class _Replay(BaseEstimator):
    """Shows a scorer the outputs for one segment, as if the fitted model made them."""

    def load(self, inputs: ValidationInputs, held_out: SplitOutputs, segment: slice) -> "_Replay":
        self._tags = inputs.tags
        if inputs.labels:
            self.classes_ = held_out.known
        for name, values in held_out.outputs.items():
            coded = inputs.labels and name == "predict"
            output = inputs.classes[values[segment]] if coded else values[segment]
            method: Any = functools.partial(lambda output, _: output, output)
            method.__name__ = name
            setattr(self, name, method)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        kind = ClassifierMixin if is_classifier(self) else RegressorMixin
        return kind.score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        return self._tags


def _has_usual_score(estimator: Any) -> bool:
    """Say whether `score` is the accuracy or R^2 of `predict`."""
    if type(estimator) is Pipeline:
        return _has_usual_score(estimator[-1])
    plain = getattr(type(estimator), "score", None) is ClassifierMixin.score
    return plain or (has_shortcuts(estimator) and hasattr(estimator, "score"))


def _number(score: Any) -> Any:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not isinstance(score, numbers.Number):
        raise ValueError(f"scoring must return a number, but gave {score!r}.")
    return score


def _column(values: Any, n_rows: int, rows: Array) -> Array | None:
    """Take some rows of what may be a column of finite numbers."""
    column = np.asarray(values)
    if column.shape != (n_rows,) or column.dtype.kind not in "iufb":
        return None
    taken = column[rows].astype(np.float64, copy=False)
    return taken if np.isfinite(taken).all() else None


def gather_segments(
    inputs: ValidationInputs, held_out: SplitOutputs, params: dict[str, Any]
) -> Segments | None:
    """Gather the truth and the weights, or return None if only the scorer can judge them."""
    rows, weights = held_out.target_rows, params.get("sample_weight")
    true = inputs.labels.codes[rows] if inputs.labels else _column(inputs.y, inputs.n_rows, rows)
    if true is None or params.keys() - {"sample_weight"}:
        return None
    if weights is not None:
        weights = _column(weights, inputs.n_rows, held_out.rows)
        if weights is None or (weights < 0).any():
            return None
    segments = Segments(held_out.starts, true, weights, inputs.classes)
    return segments if segments.sizes.all() else None


class SplitScores(NamedTuple):
    scores: dict[Any, Any]  #: For each metric, one value for each segment. A lone metric is None.
    model: Any = None


class Scores:
    """The reduction of `cross_validate` and `GridSearchCV`."""

    def __init__(
        self, estimator: Any, scoring: Any, error_score: Any, with_train: bool, keep: bool = False
    ) -> None:
        self.error_score, self.raises = error_score, error_score == "raise"
        self.with_train, self._keep = with_train, keep
        self._asked: dict[Any, Any] = {None: scoring}
        if is_multimetric(scoring):
            check_scoring(estimator, scoring)
            self._asked = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        self.scorers = {name: check_scoring(estimator, s) for name, s in self._asked.items()}
        self._recognise()

    def _recognise(self) -> None:
        self._metrics = {
            name: SplitMetric.of(ScorerParts.of(scorer))
            for name, scorer in self.scorers.items()
            if is_made_scorer(scorer)
        }
        self._verdicts: dict[Any, dict[int, str]] = {name: {} for name in self.scorers}

    def _output(self, name: Any, estimator: Any) -> str | None:
        """Name the one method that a scorer calls, if it is known to do no more."""
        if self._asked[name] is None:
            return "predict" if _has_usual_score(estimator) else None
        if name not in self._metrics:
            return None
        methods = response_methods(self.scorers[name])
        return next((method for method in methods if hasattr(estimator, method)), None)

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> frozenset[str] | None:
        wanted: set[Any] = {self._output(name, estimator) for name in self.scorers}
        readable = inputs.reads_outputs_of(estimator) and not self._keep
        return frozenset(wanted) if readable and None not in wanted else None

    def of_winner(self, inputs: ValidationInputs, search: Any) -> "Scores | None":
        """Return what scores a search's best estimator as this would score the search, if any."""
        own = search.scoring
        if is_multimetric(own):
            own = own.get(search.refit, ()) if isinstance(own, dict) else search.refit
        if (
            self._keep
            or inputs.metadata.score
            or (is_multimetric(search.scoring) and callable(search.refit))
        ):
            return None
        other = copy.copy(self)
        other._asked, other.scorers = dict(self._asked), dict(self.scorers)
        for name, asked in self._asked.items():
            if asked is None:  # A search's `score` is its own `scoring`.
                other._asked[name], other.scorers[name] = own, check_scoring(search.estimator, own)
        other._recognise()
        for name, asked in self._asked.items():
            if (asked or callable(own)) and other._output(name, search) is None:
                return None
        return other

    def _guard(self, call: Callable[[], Any]) -> Any:
        """Return the result of a call, or None with a warning if it fails and may."""
        try:
            return call()
        except Exception:
            if self.raises:
                raise
            warnings.warn(
                f"Scoring failed. The score of this split is set to {self.error_score}. Details:\n"
                f"{traceback.format_exc()}",
                stacklevel=2,
            )
            return None

    def _score(
        self, inputs: ValidationInputs, name: Any, model: Any, part: RowSubset
    ) -> dict[Any, Any]:
        """Return the scores that a scorer gives, by name: none if it fails."""
        params = inputs.restrict(inputs.metadata.score.get(name, {}), part.rows)
        scorer, y = self.scorers[name], inputs.targets(part.target_rows)
        if (result := self._guard(lambda: [scorer(model, part.X, *y, **params)])) is None:
            return {}
        if name is None and isinstance(result[0], dict):
            return {key: _number(score) for key, score in result[0].items()}
        return {name: _number(result[0])}

    def _gather(self, segments: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
        names = dict.fromkeys(itertools.chain(*segments))
        return {name: [s.get(name, self.error_score) for s in segments] for name in names}

    def _replay(
        self, inputs: ValidationInputs, name: Any, held_out: SplitOutputs, position: int
    ) -> dict[Any, Any]:
        segment = slice(*held_out.starts[position : position + 2])
        part = RowSubset(None, held_out.rows[segment], held_out.target_rows[segment])
        return self._score(inputs, name, _Replay().load(inputs, held_out, segment), part)

    def _at_once(self, inputs: ValidationInputs, name: Any, held_out: SplitOutputs) -> Array | None:
        """Score all the segments together, if the metric is one of those that we know."""
        metric, methods = self._metrics.get(name), ["predict"]
        if self._asked[name] is None:
            metric = SplitMetric.usual(inputs.classifies)
        elif metric:
            methods = response_methods(self.scorers[name])
        segments = metric and gather_segments(inputs, held_out, inputs.metadata.score.get(name, {}))
        if not (metric and segments):
            return None
        method = next(method for method in methods if method in held_out.outputs)
        scores = metric.of_segments(segments, held_out.known, method, held_out.outputs[method])
        return scores and scores.confirmed(
            lambda position: self._replay(inputs, name, held_out, position).get(name),
            self.error_score,
            self._verdicts[name],
        )

    def of_outputs(self, inputs: ValidationInputs, held_out: SplitOutputs) -> SplitScores:
        scores: dict[Any, Any] = {}
        for name in self.scorers:
            if (values := self._at_once(inputs, name, held_out)) is not None:
                scores[name] = values
            else:
                positions = range(len(held_out.starts) - 1)
                scores |= self._gather([self._replay(inputs, name, held_out, p) for p in positions])
        return SplitScores(scores)

    def of_model(
        self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]
    ) -> SplitScores:
        if (outputs := self.outputs(inputs, model)) is not None:
            try:
                held_out = predict_subsets(inputs, model, outputs, parts)
            except Exception:  # noqa: BLE001 (Each scorer now succeeds or fails by itself.)
                pass
            else:
                return self.of_outputs(inputs, held_out)
        scores: dict[Any, Any] = {}
        for name in self.scorers:
            scores |= self._gather([self._score(inputs, name, model, part) for part in parts])
        return SplitScores(scores, model if self._keep else None)

    def tabulate(
        self, results: Sequence[SplitResults], shape: tuple[int, int], all_may_fail: bool = False
    ) -> dict[str, Array]:
        """Arrange times and scores by candidate and split, under `cross_validate`'s keys."""
        _report_failures(results, shape[0] * shape[1], self.error_score, all_may_fail)
        read = [result for result in results if result.error is None]
        names = list(self.scorers)
        if names == [None]:  # A callable may have returned several metrics.
            names = list(dict.fromkeys(name for p in read for name in p.value.scores)) or names
        sides = ("test", "train") if self.with_train else ("test",)
        fill = np.nan if self.raises else self.error_score
        table = {"fit_time": np.zeros(shape), "score_time": np.zeros(shape)}
        for result in results:
            table["fit_time"][result.candidate, result.ids] = result.fit_time
            table["score_time"][result.candidate, result.ids] = result.score_time
        for name in names:
            values = np.full((*shape, len(sides)), fill, np.float64)
            for result in read:
                if name in (scores := result.value.scores):
                    values[result.candidate, result.ids] = np.reshape(
                        scores[name], (-1, len(sides))
                    )
            for place, side in enumerate(sides):
                table[f"{side}_{'score' if name is None else name}"] = values[..., place].copy()
        return table


@functools.cache
def _standard_scorer() -> type:
    """Return the class of what `make_scorer` makes."""
    return type(get_scorer("accuracy"))


def is_made_scorer(scorer: Any) -> bool:
    """Say whether this is a named scorer, or a result of `make_scorer`."""
    return type(scorer) is _standard_scorer()


def _report_failures(
    results: Sequence[SplitResults], n_fits: int, error_score: Any, all_may_fail: bool
) -> None:
    errors = collections.Counter(result.error for result in results if result.error is not None)
    details = "\n".join(f"{count} of them with:\n{error}" for error, count in errors.items())
    advice = "Set error_score='raise' to stop at the first."
    if errors.total() == n_fits and not all_may_fail:
        raise ValueError(f"All the {n_fits} fits failed. {advice}\n\n{details}")
    if errors:
        warnings.warn(
            f"{errors.total()} fits failed out of a total of {n_fits}, and score {error_score}. "
            f"{advice}\n\n{details}",
            FitFailedWarning,
            stacklevel=2,
        )
