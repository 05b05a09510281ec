"""The result of `compare`."""

import dataclasses
from typing import Any

from fastclf._tables.classifier import TableClassifier
from fastclf.io._atomic import FilePath
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.ranking import ModelScores
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._data.labels import class_counts
from fastclf.workflow._report.text import format_score, settings_text, text_table
from fastclf.workflow._train import tune_and_fit

_OVERFITTING = 0.1


def _plain(scores: ModelScores) -> dict[str, Any]:
    fields = {name: value for name, value in vars(scores).items() if name != "held_out"}
    fields["confusion_matrix"] = scores.confusion_matrix.tolist()
    if "e" in (text := count_text(scores.n_splits)):
        fields["n_splits"] = text
    return fields


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Models ranked on held-out rows. It prints as a table.

    Attributes
    ----------
    models : list
        From the best down. Each has `name`, `accuracy`, `spread`, `balanced_accuracy`, `f1`,
        `auc`, `training_accuracy`, `seconds`, `params`, `method`, `n_splits` and
        `confusion_matrix`.
    data : Dataset
        The rows that they were trained on.
    classes : list
        The labels, in the order of the confusion matrices.
    metric : str
        What they were tuned and ranked by.
    notes : list of str
        Samples, approximations and warnings.
    """

    models: list[ModelScores]
    data: Dataset
    classes: list[Any]
    metric: str
    notes: list[str]
    _plan: CVPlan
    _specs: dict[str, ModelSpec]
    _scale: bool

    @property
    def best(self) -> ModelScores:
        """The first model, other than the baseline."""
        return next(model for model in self.models if model.name != BASELINE)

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

    def _cells(self) -> list[list[str]]:
        columns = {"accuracy": "accuracy", "spread": "spread", "balanced": "balanced_accuracy"}
        columns |= {"F1": "f1"} if self.metric == "f1" else {}
        columns |= {"AUC": "auc", "training": "training_accuracy"}
        rows = [["rank", "model", *columns, "time", "parameters"]]
        for rank, model in enumerate(self.models, start=1):
            figures = [format_score(getattr(model, name)) for name in columns.values()]
            time = f"{model.seconds:.3f} s"
            rows.append([str(rank), model.name, *figures, time, settings_text(model.params)])
        return rows

    def _legend(self) -> list[str]:
        plan = self._plan
        binomial = plan.p == 1 or plan.n_splits == 1
        spread = "standard error" if binomial else "standard deviation over the splits"
        lines = [
            f"Ranked by {self.metric.replace('_', ' ').replace('auc', 'AUC')} in {plan.name}, "
            "on rows that took no part in the tuning.",
            f"Spread is the accuracy's {spread}. Time is to fit and predict one split.",
        ]
        if exact := [model for model in self.models if not model.held_out]:
            count = count_text(exact[0].n_splits)
            lines.append(f"For {exact[0].name}, all {count} splits count ({exact[0].method}).")
        if plan.total is not None:
            sampled = f"{plan.n_splits:,} of the {count_text(plan.total)} splits were sampled"
            lines.append(f"{'For the others, ' * bool(exact)}{sampled}.")
        if max(map(len, plan.groups)) > 1:
            lines.append("AUC is pooled over splits, which biases it downwards.")
        return lines

    def _verdict(self) -> list[str]:
        best, lines = self.best, []
        baseline = next(model for model in self.models if model.name == BASELINE)
        margin = (best.spread or 0.0) * (self.metric == "accuracy")
        if (getattr(best, self.metric) or 0) - margin <= (getattr(baseline, self.metric) or 0):
            return ["No model clearly beats always predicting the largest class."]
        rivals = [model for model in self.models if model not in (best, baseline)]
        if margin and (close := [m.name for m in rivals if m.accuracy >= best.accuracy - margin]):
            lines.append(f"Within the spread of {best.name}, so about as good: {', '.join(close)}.")
        if (best.training_accuracy or 0) > best.accuracy + _OVERFITTING:
            lines.append(f"{best.name} does far better on its training rows: more rows may help.")
        return lines

    def __repr__(self) -> str:
        table = text_table(self._cells(), left=(1, -1))
        return "\n".join([*table, "", *self._legend(), *self._verdict()])
