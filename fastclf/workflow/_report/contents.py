"""What a comparison has found, which is all that its reports need."""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf.metrics import OperatingPoint
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.operating_point import LabelRecall, recall_by_label
from fastclf.workflow._compare.ranking import ModelScores
from fastclf.workflow._compare.scores import confusion_of
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._final import diagnostics, importance
from fastclf.workflow._final.model import FinalModel


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """The contents of a `Comparison`."""

    models: list[ModelScores]
    data: Dataset
    classes: list[Any]
    metric: str
    notes: list[str]
    leaks: list[str]
    _plan: CVPlan
    _specs: dict[str, ModelSpec]
    _final: FinalModel

    @property
    def best(self) -> ModelScores:
        """The first model, other than the baseline."""
        return next(model for model in self.models if model.name != BASELINE)

    @property
    def operating_point(self) -> OperatingPoint | None:
        """The best model's threshold, with what it does on held-out rows, if one was chosen."""
        threshold = self._final.threshold.value
        return None if threshold is None else self._final.at(threshold)

    @property
    def recall_by_label(self) -> list[LabelRecall] | None:
        """If labels were joined, each one's held-out `rows` and `recall` under the best model."""
        if (labels := self._final.task.original_labels) is None:
            return None
        if self.operating_point:
            return self._final.recall_by_label()
        rows = np.concatenate(self._plan.tests)
        return recall_by_label(labels[rows], self.best._predicted == self._final.task.codes[rows])

    @property
    def _confusion(self) -> Array:
        """The best model's confusion matrix, under its threshold if it has one."""
        if not self.operating_point:
            return self.best.confusion_matrix
        return confusion_of(self._final.predictions.true, self._final.predicted, len(self.classes))

    def thresholds(self, values: Iterable[float] | None = None) -> list[OperatingPoint]:
        """Say what thresholds on the best model's probability do on held-out rows.

        Parameters
        ----------
        values : list of float, optional
            By default, some from 0.99 down to 0.01, and the chosen one.

        Returns
        -------
        list of OperatingPoint
        """
        return diagnostics.thresholds(self._final, values)

    def mistakes(self, count: int = 15) -> list[diagnostics.Mistake]:
        """List the best model's most confident mistakes on held-out rows.

        Parameters
        ----------
        count : int, default=15
            The most to list.

        Returns
        -------
        list
            Each has the `row`'s number in its file, its `label`, the `predicted` class and the
            `probability` of that.
        """
        return diagnostics.mistakes(self._final, count)

    def permutation_importance(self) -> list[importance.ColumnImportance]:
        """Shuffle each of the file's columns among held-out rows, and score the best model.

        Returns
        -------
        list
            From the most important, each has its `column`, the mean fall of the metric as its
            `importance`, and the `deviation` of that fall.
        """
        with warnings.catch_warnings(action="ignore"):  # The comparison has reported them.
            return importance.permutation_importance(self._final)
