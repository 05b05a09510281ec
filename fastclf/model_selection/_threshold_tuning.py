"""The steps by which `TunedThresholdClassifierCV` chooses its threshold."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedShuffleSplit, check_cv

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import ScorerParts
from fastclf._core.protocols.splits import Splits
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS
from fastclf.model_selection._engine.held_out import Methods, first_output
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.nested.postprocessing import InnerSplits
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._scoring.scores import is_made_scorer
from fastclf.model_selection._scoring.split_metrics import scores_for
from fastclf.model_selection._scoring.threshold_curves import (
    ThresholdCurves,
    apply_threshold,
    positive_code,
)


def response_methods(response_method: str) -> tuple[str, ...]:
    auto = response_method == "auto"
    return ("predict_proba", "decision_function") if auto else (response_method,)


class Curve(NamedTuple):
    """The mean score of the splits at each threshold."""

    thresholds: Array
    scores: Array

    @property
    def best(self) -> tuple[Any, Any]:
        """The first of the best thresholds, and its score."""
        return self.thresholds[place := self.scores.argmax()], self.scores[place]


class ThresholdTuning:
    """The `Postprocessor` of a tuned threshold."""

    def __init__(self, tuned: Any, metadata: Metadata) -> None:
        self.estimator, self.metadata, self._refit = tuned.estimator, metadata, tuned.refit
        self.responses, self.cv = response_methods(tuned.response_method), tuned.cv
        if isinstance(self.cv, numbers.Real) and not isinstance(self.cv, numbers.Integral):
            self.cv = StratifiedShuffleSplit(1, test_size=self.cv, random_state=tuned.random_state)
        if not is_made_scorer(scorer := check_scoring(tuned.estimator, tuned.scoring)):
            raise ValueError(
                "scoring must be one metric of true and predicted labels, so that it can be tried "
                "at each threshold: give its name, or wrap it in make_scorer."
            )
        parts = ScorerParts.of(scorer)
        self.pos_label = parts.pos_label
        self._curves = ThresholdCurves(parts, tuned.thresholds, metadata.score.get(None, {}))

    def read(self, inputs: ValidationInputs, cv: Any) -> Splits:
        cv_splits = inputs.read_all(cv, MAX_SPLITS)
        if not self._refit and cv_splits.count > 1:
            raise ValueError("When cv has several folds, refit cannot be False.")
        return cv_splits.take(np.arange(cv_splits.count))

    def kept_rows(self, inputs: ValidationInputs, cv: Any) -> Array:
        """Return the rows of the final model. As in scikit-learn, they are a draw of their own."""
        return np.arange(inputs.n_rows) if self._refit else self.read(inputs, cv).train(0)

    def plan(self, inputs: ValidationInputs, cv: Any) -> InnerSplits:
        cv = check_cv(inputs.splitter(cv))  # It lists an iterable, which is read twice.
        kept = self.kept_rows(inputs, cv)
        return InnerSplits(self.read(inputs, cv), kept)

    def methods(self, outputs: frozenset[str]) -> Methods:
        return self.responses, *((name,) for name in outputs - {"predict"})

    def _scores(self, outputs: SplitOutputs) -> Array:
        positive_code(self.pos_label, outputs.known)
        scores = scores_for(self.pos_label, outputs.known, *first_output(outputs, self.responses))
        if scores.ndim != 1 or not np.isfinite(scores).all():
            raise ValueError("A threshold needs one finite score for each row from the estimator.")
        return scores

    def curve(self, inputs: ValidationInputs, held_out: Sequence[SplitOutputs]) -> Curve:
        """Average the splits' curves, each interpolated at the same thresholds."""
        curves = [self._curves.of_split(inputs, split, self._scores(split)) for split in held_out]
        ends = np.array([(thresholds[0], thresholds[-1]) for thresholds, _ in curves])
        if np.isclose(*ends.T).any():
            raise ValueError(
                "The provided estimator makes constant predictions on a split, or there is only "
                "one threshold, so there is nothing to choose between."
            )
        thresholds = self._curves.between(ends.min(), ends.max())
        return Curve(thresholds, np.mean([_interpolated(thresholds, *c) for c in curves], axis=0))

    def predict(
        self,
        inputs: ValidationInputs,
        held_out: Sequence[SplitOutputs],
        new: Sequence[SplitOutputs],
        outputs: frozenset[str],
    ) -> dict[str, Array]:
        (threshold, _), (kept,) = self.curve(inputs, held_out).best, new
        positive = positive_code(self.pos_label, kept.known)
        found = kept.outputs | {"predict": apply_threshold(self._scores(kept), threshold, positive)}
        return {name: found[name] for name in outputs}


def _interpolated(at: Array, thresholds: Array, scores: Array) -> Array:
    order = thresholds.argsort(kind="stable")  # The user's own may come in any order.
    return np.asarray(np.interp(at, thresholds[order], scores[order]))
