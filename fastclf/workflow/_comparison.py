"""The result of `compare`."""

import dataclasses
from typing import Any

from fastclf._tables.classifier import TableClassifier
from fastclf.io._atomic import FilePath
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.ranking import ModelScores
from fastclf.workflow._data.labels import class_counts
from fastclf.workflow._report.contents import Ranking
from fastclf.workflow._report.plain_types import as_dicts, point_as_dict
from fastclf.workflow._report.text import comparison_text


def _plain(scores: ModelScores) -> dict[str, Any]:
    fields = {k: v for k, v in vars(scores).items() if k not in ("held_out", "_predicted")}
    fields["confusion_matrix"] = scores.confusion_matrix.tolist()
    fields["interval"] = scores.interval and list(scores.interval)
    fields["tied_with_best"] = scores.tied_with_best
    if at_threshold := point_as_dict(scores.at_threshold):
        del at_threshold["threshold"]  # It is on the scale of no one model.
    fields["at_threshold"] = at_threshold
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
        `auc`, `training_accuracy`, `seconds`, `params`, `fold_params`, `method`, `n_splits` and
        `confusion_matrix`; for the metric that is ranked, `interval`, `p_value` and
        `tied_with_best`; and with costs or limits, `at_threshold`.
    best : object
        The first of them, other than the baseline. Its `params` are those of `fit_best`.
    data : Dataset
        The rows that they were trained on.
    classes : list
        The labels, in the order of the confusion matrices.
    metric : str
        What they were tuned and ranked by.
    notes : list of str
        Samples, approximations and warnings.
    leaks : list of str
        Those of the notes that say why the scores may be too good.
    """

    def fit_best(self) -> TableClassifier:
        """Fit the best family on all the rows, with any threshold. `fastclf.io.save` saves it."""
        return self._final.to_keep()

    def write_report(self, path: FilePath) -> None:
        """Write one HTML file: which model, at which threshold, why, and where it fails."""
        from fastclf.workflow._report.page import write_report  # Only this needs matplotlib.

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
            "group": self.data.group,
            "time": self.data.time,
            "validation": self._plan.name,
            "metric": self.metric,
            "best": self.best.name,
            "models": [_plain(model) for model in self.models],
            "operating_point": point_as_dict(self.operating_point),
            "recall_by_label": as_dicts(self.recall_by_label),
            "leaks": self.leaks,
            "notes": self.data.notes + self.notes,
        }

    def __repr__(self) -> str:
        return "\n".join(comparison_text(self))
