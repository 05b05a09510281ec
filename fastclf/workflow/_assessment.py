"""The result of `evaluate`."""

import dataclasses
from typing import Any

from fastclf._core.arrays import Array
from fastclf._core.text import printable, text_table
from fastclf.metrics import OperatingPoint
from fastclf.workflow._compare.scores import class_figures, overall_figures
from fastclf.workflow._report.text import format_score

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
        The mean cost of the model's present predictions.
    best : OperatingPoint or None
        The cheapest threshold on the positive class's probability, and what it does.
    """

    classes: list[Any]
    confusion_matrix: Array
    auc: float | None
    auc_interval: tuple[float, float] | None = None
    positive: Any = None
    cost: float | None = None
    best: OperatingPoint | None = None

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
            "best": self.best and self.best._asdict(),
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

    def _advice(self) -> list[str]:
        if (best := self.best) is None:
            return []
        return [
            "",
            f"best threshold  {best.threshold!r} on p({printable(str(self.positive))})",
            f"cost per row    {best.cost:.4g} with it, {self.cost:.4g} now",
            f"missed          {best.fn:,.0f} of {best.fn + best.tp:,.0f} (recall {best.tpr:.4f})",
            f"false alarms    {best.fp:,.0f} of {best.fp + best.tn:,.0f} (rate {best.fpr:.4f})",
        ]

    def __repr__(self) -> str:
        overall, auc = overall_figures(self.confusion_matrix, None), format_score(self.auc)
        if self.auc_interval:
            auc += f" (95% interval {' to '.join(map(format_score, self.auc_interval))})"
        headline = [
            f"accuracy           {format_score(overall['accuracy'])}",
            f"balanced accuracy  {format_score(overall['balanced_accuracy'])}",
            f"AUC                {auc}",
        ]
        return "\n".join([*headline, "", *self._tables(), *self._advice()])
