"""The result of `evaluate`."""

import dataclasses
from typing import Any

from fastclf._core.arrays import Array
from fastclf._core.text import text_table
from fastclf.metrics import OperatingPoint
from fastclf.workflow._compare.operating_point import LabelRecall
from fastclf.workflow._compare.scores import class_figures, overall_figures
from fastclf.workflow._report.plain_types import as_dicts, point_as_dict
from fastclf.workflow._report.text import format_score, label_cells, outcome_facts

_MOST_NAMED = 8  # More classes are numbered across the confusion matrix, to fit a terminal.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """How a model did on a file. It prints as a short report.

    Attributes
    ----------
    classes : list
        The model's labels, and then any new ones.
    confusion_matrix : ndarray of shape (n_classes, n_classes)
        Counts, with the true classes as rows.
    auc : float or None
        With more than two classes, the mean of each one's against the rest.
    auc_interval : tuple of float, or None
        DeLong's 95% interval, for two classes.
    positive : label or None
        Of two classes, the one that a threshold is about.
    cost : float or None
        The mean cost of the model's present predictions, unless only limits were given.
    best : OperatingPoint or None
        The best threshold on the positive class's probability, and what it does.
    goal : str or None
        What it is best for, in words.
    recall_by_label, best_recall_by_label : list or None
        If training joined labels, each of the file's own with its `rows` and `recall`: under the
        model's present predictions, and under the best threshold.
    """

    classes: list[Any]
    confusion_matrix: Array
    auc: float | None
    auc_interval: tuple[float, float] | None = None
    positive: Any = None
    cost: float | None = None
    best: OperatingPoint | None = None
    goal: str | None = None
    recall_by_label: list[LabelRecall] | None = None
    best_recall_by_label: list[LabelRecall] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return every figure in plain types, as ``--json`` prints them."""
        confusion = self.confusion_matrix
        overall = overall_figures(confusion, None)
        del overall["f1"]
        return {
            "rows": int(confusion.sum()),
            **vars(self),
            **overall,
            **{name: values.tolist() for name, values in class_figures(confusion).items()},
            "confusion_matrix": confusion.tolist(),
            "best": point_as_dict(self.best),
            "recall_by_label": as_dicts(self.recall_by_label),
            "best_recall_by_label": as_dicts(self.best_recall_by_label),
        }

    def _tables(self) -> list[str]:
        names, confusion = [str(label) for label in self.classes], self.confusion_matrix
        heads = names
        if len(names) > _MOST_NAMED:
            heads = [f"#{place}" for place in range(1, len(names) + 1)]
            names = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
        shares = zip(names, confusion.sum(axis=1), *class_figures(confusion).values(), strict=True)
        figures = [
            [name, f"{rows:,}", *map(format_score, values)] for name, rows, *values in shares
        ]
        counts = [[n, *(f"{c:,}" for c in row)] for n, row in zip(names, confusion, strict=True)]
        return [
            *text_table([["class", "rows", "precision", "recall", "F1"], *figures]),
            "",
            *text_table([["true \\ predicted", *heads], *counts]),
        ]

    def _labels(self) -> list[str]:
        if self.recall_by_label is None:
            return []
        cells = label_cells(self.recall_by_label)
        if self.best_recall_by_label:
            others = [
                "at the best threshold",
                *(format_score(r.recall) for r in self.best_recall_by_label),
            ]
            cells = [[*row, other] for row, other in zip(cells, others, strict=True)]
        return ["", *text_table(cells)]

    def _advice(self) -> list[str]:
        if (best := self.best) is None:
            return []
        purpose = f", for {self.goal}" * bool(self.goal)
        facts = [["best threshold", f"{best.threshold!r} on p({self.positive}){purpose}"]]
        if self.cost is not None:
            facts.append(["cost per row", f"{best.cost:.4g} with it, {self.cost:.4g} now"])
        return ["", *text_table(facts + outcome_facts(best), left=(0, 1))]

    def __repr__(self) -> str:
        overall, auc = overall_figures(self.confusion_matrix, None), format_score(self.auc)
        if self.auc_interval:
            auc += f" (95% interval {' to '.join(map(format_score, self.auc_interval))})"
        headline = [
            f"accuracy           {format_score(overall['accuracy'])}",
            f"balanced accuracy  {format_score(overall['balanced_accuracy'])}",
            f"AUC                {auc}",
        ]
        return "\n".join([*headline, "", *self._tables(), *self._labels(), *self._advice()])
