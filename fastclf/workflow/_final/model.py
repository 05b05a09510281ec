"""One family, tuned and fitted on all the rows, with its threshold."""

import copy
import functools
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._tables.classifier import CALIBRATION_FOLDS, TableClassifier
from fastclf._tables.messages import counted
from fastclf.metrics import OperatingPoint
from fastclf.workflow._compare.cv_plan import DEFAULT_FOLDS, CVPlan, check_folds
from fastclf.workflow._compare.families import ModelSpec
from fastclf.workflow._compare.grids import settings_text
from fastclf.workflow._compare.nested_cv import fitting_sample
from fastclf.workflow._compare.operating_point import LabelRecall, ThresholdGoal, recall_by_label
from fastclf.workflow._compare.splitting import Split
from fastclf.workflow._compare.task import ComparisonTask
from fastclf.workflow._compare.tuning import tune
from fastclf.workflow._compare.uncertainty import Resampling
from fastclf.workflow._data.dataset import Dataset, take
from fastclf.workflow._final.probabilities import Predictions, cross_validated
from fastclf.workflow._notices import log


class ChosenThreshold(NamedTuple):
    """A threshold, or None if there is none that keeps the limits. The notes then say why."""

    value: float | None
    notes: list[str]


class FinalModel:
    """It is tuned at once, unless `tuned` is given. All else waits until it is asked for.

    Rows of the task that the dataset lacks are a test file's. They judge the model, and take no
    part in its threshold.
    """

    def __init__(
        self,
        task: ComparisonTask,
        data: Dataset,
        spec: ModelSpec,
        goal: ThresholdGoal,
        plan: CVPlan | None = None,
        tuned: dict[str, Any] | None = None,
    ) -> None:
        self.task, self.data, self.spec, self.goal, self._plan = task, data, spec, goal, plan
        self.train, self.test = np.split(np.arange(len(task.codes)), [len(data.y)])
        if tuned is None:
            tuned = tune(task, spec, task.encode(self.train), self.train)
        self.params = tuned | spec.fixed

    def unfitted(self, rows: Array) -> tuple[Any, Any]:
        """Return an encoder and a classifier for these training rows."""
        encoder = clone(self.task.encoder)
        if self.spec.family.needs_dense and self.task.is_sparse:
            encoder.set_params(dense=True)
        return encoder, self.spec.build(self.task.codes[rows], self.params)

    @functools.cached_property
    def _fitted(self) -> TableClassifier:
        data, spec, folds = self.data, self.spec, None
        rows = fitting_sample(spec, self.task.codes, self.train)
        encoder, classifier = self.unfitted(rows)
        if data.groups is not None or data.times is not None:
            # An SVM's own calibration would draw its folds at random.
            folds = self.task.structure.take(rows).partition(CALIBRATION_FOLDS, spec.seed)
        elif spec.family.has("probability") and "probability" not in self.params:
            classifier.set_params(probability=True)
        settings = settings_text(self.params)
        log.info("fitting %s on %s, with %s", spec.name, counted(len(rows), "row"), settings)
        return data._make_model(encoder, classifier).fit(take(data.X, rows), data.y[rows], folds)

    @functools.cached_property
    def _folds(self) -> list[Split]:
        """The comparison's own folds, if it has plain ones, or else the default."""
        if self._plan and self._plan.p is None and not len(self.test):
            return [Split(train, test) for train, (test,) in self._plan.folds]
        check_folds(structure := self.task.structure.take(self.train), 2)
        return structure.folds(DEFAULT_FOLDS, self.spec.seed)

    @property
    def splits(self) -> list[Split]:
        """The splits that judge it."""
        return [Split(self.train, self.test)] if len(self.test) else self._folds

    @functools.cached_property
    def _validation(self) -> Predictions:
        model = self._fitted
        with warnings.catch_warnings(action="ignore"):  # That fit has warned of the same.
            return cross_validated(
                self.task, self.spec, self.params, model, self.train, self._folds
            )

    @functools.cached_property
    def predictions(self) -> Predictions:
        """Those of the test file, or else of cross-validation."""
        if not len(self.test):
            return self._validation
        task, model, X = self.task, self._fitted, take(self.task.X, self.test)
        predicted = np.searchsorted(model.classes_, model.predict(X))
        new = len(task.classes) - len(model.classes_)
        probabilities = np.pad(model.predict_proba(X), [(0, 0), (0, new)])
        resampling = Resampling.of(task.structure, [self.test], len(self.train))
        return Predictions(self.test, task.codes[self.test], predicted, probabilities, resampling)

    def two_sided(self, found: Predictions) -> tuple[Array, Array]:
        """Mark the positive rows, and return each row's probability of being one."""
        return found.true == self.task.positive, found.probabilities[:, self.task.positive]

    @functools.cached_property
    def threshold(self) -> ChosenThreshold:
        """The best for the goal, in cross-validation."""
        if not self.goal:
            return ChosenThreshold(None, [])
        truth, probabilities = self.two_sided(self._validation)
        try:
            point, notes = self.goal.best_probability(truth, probabilities)
        except ValueError as error:
            return ChosenThreshold(None, [f"{self.spec.name}: {str(error).removesuffix('.')}"])
        return ChosenThreshold(point.threshold, notes)

    def at(self, threshold: float) -> OperatingPoint:
        """Return what a threshold does in `predictions`."""
        truth, probabilities = self.two_sided(self.predictions)
        return self.goal.outcomes(truth, probabilities >= threshold, threshold)

    @property
    def predicted(self) -> Array:
        """The class of each row of `predictions`, under the threshold if there is one."""
        if (threshold := self.threshold.value) is None or (side := self.task.positive) is None:
            return self.predictions.predicted
        return np.where(self.two_sided(self.predictions)[1] >= threshold, side, 1 - side)

    def recall_by_label(self) -> list[LabelRecall] | None:
        """Break `predicted` down by the file's own labels, if they were joined."""
        if (labels := self.task.original_labels) is None:
            return None
        found = self.predictions
        return recall_by_label(labels[found.rows], self.predicted == found.true)

    def to_keep(self) -> TableClassifier:
        """Return the fitted model with its threshold. It is an error if none keeps the limits."""
        threshold, notes = self.threshold
        if self.goal and threshold is None:
            raise ValueError(f"{notes[0]}.")
        return copy.deepcopy(self._fitted).set_params(threshold=threshold)
