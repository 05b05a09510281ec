"""The result of `compare`."""

import dataclasses
from typing import Any

from fastclf._core.text import text_table
from fastclf._tables.classifier import TableClassifier
from fastclf.io._atomic import FilePath
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.ranking import ModelScores, Ranking
from fastclf.workflow._data.labels import class_counts
from fastclf.workflow._report.text import (
    legend,
    ranking_cells,
    verdict,
)
from fastclf.workflow._train import tune_and_fit


def _plain(scores: ModelScores) -> dict[str, Any]:
    fields = {name: value for name, value in vars(scores).items() if name != "held_out"}
    fields["confusion_matrix"] = scores.confusion_matrix.tolist()
    if "e" in (text := count_text(scores.n_splits)):
        fields["n_splits"] = text
    return fields


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison(Ranking):
    """Models ranked on held-out rows. It prints as a table.

    Attributes
    ----------
    models : list
        From the best down. Each has `name`, `accuracy`, `spread`, `balanced_accuracy`, `f1`,
        `auc`, `training_accuracy`, `seconds`, `params`, `method`, `n_splits` and
        `confusion_matrix`.
    best : object
        The first of them, other than the baseline.
    data : Dataset
        The rows that they were trained on.
    classes : list
        The labels, in the order of the confusion matrices.
    metric : str
        What they were tuned and ranked by.
    notes : list of str
        Samples, approximations and warnings.
    """

    def fit_best(self) -> TableClassifier:
        """Tune the best family on all the rows, and fit it. Save it with `fastclf.io.save`."""
        return tune_and_fit(self.data, self._specs[self.best.name], self.metric, self._scale)

    def write_report(self, path: FilePath) -> None:
        """Write one self-contained HTML file, with the ranking and its pictures."""
        from fastclf.workflow._report.html_page import write_report  # Only this needs matplotlib.

        write_report(self, path)

    def to_dict(self) -> dict[str, Any]:
        """Return the result in plain types, as ``--json`` prints it."""
        return {
            "rows": len(self.data.y),
            "features": self.data.n_features,
            "classes": self.classes,
            "class_counts": [class_counts(self.data.y).get(c, 0) for c in self.classes],
            "target": self.data.target,
            "positive": self.data.positive,
            "left_out": self.data.left_out,
            "validation": self._plan.name,
            "metric": self.metric,
            "best": self.best.name,
            "models": [_plain(model) for model in self.models],
            "notes": self.data.notes + self.notes,
        }

    def __repr__(self) -> str:
        table = text_table(ranking_cells(self), left=(1, -1))
        return "\n".join([*table, "", *legend(self), *verdict(self)])
