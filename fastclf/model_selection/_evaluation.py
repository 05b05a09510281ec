"""The result of `evaluate`, and how it prints."""

import dataclasses
import json
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.text import text_table
from fastclf.metrics._confusion_counts import ConfusionCounts, ratios
from fastclf.model_selection._engine.cv_splits import MAX_DIGITS, count_text

_MAX_COLUMNS = 12  # A wider confusion matrix would not fit on a terminal.


def _label(value: Any) -> str:
    """Write a label so that no character of it can steer a terminal."""
    return text if (text := str(value)).isprintable() else repr(text)


class HeldOutLabels(NamedTuple):
    """Held-out predictions, split after split: split `splits[i]` gave row `rows[i]` `labels[i]`."""

    splits: Array
    rows: Array
    labels: Array


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well a classifier does on held-out rows. It prints as a short report.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels, which order every array here.
    confusion_matrix : ndarray of shape (n_classes, n_classes)
        The mean over the splits. Rows are the true classes.
    n_splits : int
        The exact number of splits behind the figures.
    method : {"closed form", "update", "enumeration", "refit", "sampled"}
        How they were computed.
    n_refits : int
        How many splits were fitted one by one, because no shortcut took them.
    auc : float or None
        The mean AUC of the splits that hold out both classes. With more classes, the mean of
        each one's against the rest. None if there are no scores, as in a closed form.
    auc_pooled : bool
        True if each split holds out one row, so that `auc` is of all their scores together.
        Pooling biases it downwards.
    standard_error : float or None
        The error of `accuracy` that comes from sampling the splits. It says nothing of how
        accuracy would vary on other data.
    training_accuracy : float or None
        If asked for, the accuracy of one model on all the rows that it was fitted on.
    interval : tuple of float, or None
        A 95% interval for the accuracy on new data. Like the next, None in a closed form.
    split_scores : ndarray of shape (n_splits,), or None
        Each split's accuracy, in the splitter's order.
    """

    classes: Array
    confusion_matrix: Array
    n_splits: int
    method: str
    n_refits: int = 0
    auc: float | None = None
    auc_pooled: bool = False
    standard_error: float | None = None
    training_accuracy: float | None = None
    interval: tuple[float, float] | None = None
    split_scores: Array | None = None
    #: Each split's size, and the rows and positions among `classes` of all, in narrow types.
    _predicted: tuple[Array, Array, Array] | None = None

    @property
    def predictions(self) -> HeldOutLabels | None:
        """Every held-out prediction, with its split and row. None in a closed form."""
        if self._predicted is None:
            return None
        sizes, rows, codes = self._predicted
        splits = np.repeat(np.arange(len(sizes)), sizes)
        return HeldOutLabels(splits, rows.astype(np.intp), self.classes[codes])

    @property
    def accuracy(self) -> float:
        """The share of all held-out predictions that are right."""
        return float(self.confusion_matrix.trace() / self.confusion_matrix.sum())

    @property
    def precision(self) -> Array:
        """Each class's precision, pooled over the splits; 0 if it is never predicted."""
        return ratios("Precision", ConfusionCounts.of_confusion(self.confusion_matrix), 0)

    @property
    def recall(self) -> Array:
        """Each class's recall, pooled over the splits; 0 if it is never held out."""
        return ratios("Recall", ConfusionCounts.of_confusion(self.confusion_matrix), 0)

    def to_dict(self) -> dict[str, Any]:
        """Return every overall figure in plain types. A count of over 30 digits becomes text."""
        names = ["accuracy", "precision", "recall", *(f.name for f in dataclasses.fields(self))]
        values = {name: getattr(self, name) for name in names}
        del values["split_scores"], values["_predicted"]
        values["interval"] = self.interval and list(self.interval)
        if self.n_splits >= 10**MAX_DIGITS:
            values["n_splits"] = count_text(self.n_splits)
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}

    def to_json(self) -> str:
        """Return `to_dict` as JSON."""
        return json.dumps(self.to_dict(), default=str)

    def _headline(self) -> list[str]:
        facts = {"accuracy": f"{self.accuracy:.4f}"}
        if self.standard_error is not None:
            facts["accuracy"] += f" (standard error {self.standard_error:.2g}, from sampling)"
        if self.interval is not None:
            facts["95% interval"] = "{:.4f} to {:.4f}".format(*self.interval)
        if self.training_accuracy is not None:
            facts["training accuracy"] = f"{self.training_accuracy:.4f}"
        if self.auc is not None:
            facts["AUC"] = f"{self.auc:.4f}" + " (pooled, so biased downwards)" * self.auc_pooled
        facts |= {"splits": count_text(self.n_splits), "method": self.method}
        if 0 < self.n_refits < self.n_splits:
            facts["method"] += f" ({self.n_refits:,} refitted)"
        width = max(map(len, facts))
        return [f"{name:<{width}}  {value}" for name, value in facts.items()]

    def __repr__(self) -> str:
        names = [_label(label) for label in self.classes]
        shares = zip(names, self.precision, self.recall, strict=True)
        rows = [[name, f"{precision:.4f}", f"{recall:.4f}"] for name, precision, recall in shares]
        lines = [*self._headline(), "", *text_table([["class", "precision", "recall"], *rows])]
        if len(names) <= _MAX_COLUMNS:
            matrix = zip(names, self.confusion_matrix, strict=True)
            rows = [[name, *(f"{mean:.4g}" for mean in means)] for name, means in matrix]
            lines += ["", "mean of a split", *text_table([["true \\ predicted", *names], *rows])]
        return "\n".join(lines)
