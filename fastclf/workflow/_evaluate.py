"""Judge a trained model on a labelled file, and choose its threshold."""

import dataclasses
import math
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf.io._table_model import TableClassifier
from fastclf.metrics import OperatingPoint, auc_interval, best_threshold, confusion_matrix
from fastclf.workflow._dataset import FilePath
from fastclf.workflow._labels import like_classes
from fastclf.workflow._layout import figure, printable, text_table
from fastclf.workflow._new_rows import read_rows
from fastclf.workflow._notices import tell
from fastclf.workflow._predict import as_model
from fastclf.workflow._scores import class_figures, class_scores, mean_auc, overall_figures

_MOST_NAMED = 8  # More classes are numbered across the confusion matrix, to fit a terminal.
_DEFAULT_COSTS = {"fp": 1.0, "fn": 1.0, "tp": 0.0, "tn": 0.0}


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
        figures = [[name, f"{rows:,}", *map(figure, values)] for name, rows, *values in shares]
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
        overall, auc = overall_figures(self.confusion_matrix, None), figure(self.auc)
        if self.auc_interval:
            auc += f" (95% interval {' to '.join(map(figure, self.auc_interval))})"
        headline = [
            f"accuracy           {figure(overall['accuracy'])}",
            f"balanced accuracy  {figure(overall['balanced_accuracy'])}",
            f"AUC                {auc}",
        ]
        return "\n".join([*headline, "", *self._tables(), *self._advice()])


def _short_threshold(threshold: float, scores: Array) -> float:
    """Return a number of few digits that parts these scores at the same place."""
    if not math.isfinite(threshold):
        return math.nextafter(1.0, 2.0) if scores.max() == 1 else 1.0
    below = scores[scores < threshold].max(initial=-1.0)
    rounded = (math.floor(threshold * 10**digits) / 10**digits for digits in range(2, 16))
    return next((value for value in rounded if below < value <= threshold), threshold)


def _cheapest(truth: Array, called: Array, scores: Array, costs: dict[str, float]) -> dict:
    point = best_threshold(truth, scores, **{f"cost_{name}": c for name, c in costs.items()})
    now = np.array([[costs["tn"], costs["fp"]], [costs["fn"], costs["tp"]]])[truth, called]
    best = point._replace(threshold=_short_threshold(point.threshold, scores))
    return {"cost": float(now.mean()), "best": best}


def evaluate(
    model: TableClassifier | FilePath,
    path: FilePath,
    *,
    costs: dict[str, float] | None = None,
    threshold: float | None = None,
    **reading: Any,
) -> Assessment:
    """Score a model on a labelled file, and find the threshold that costs least there.

    Parameters
    ----------
    model : classifier, str or path-like
        What `train` returned, or the file that it was saved in.
    path : str or path-like
        Rows that it was not trained on, with their labels.
    costs : dict, optional
        The cost of a false alarm ("fp") and a miss ("fn"), 1 by default, and of a right positive
        ("tp") and negative ("tn"), 0 by default. It needs two classes.
    threshold : float, optional
        Score the predictions of this threshold, in place of the model's own.
    **reading
        As in `read_data`.

    Returns
    -------
    Assessment
        It prints as a report, and has `to_dict`. To keep the best threshold, use
        ``model.set_params(threshold=assessment.best.threshold)``.
    """
    model = as_model(model, threshold)
    if unknown := set(costs or ()) - set(_DEFAULT_COSTS):
        raise ValueError(f"costs has {sorted(unknown)}, but takes only {list(_DEFAULT_COSTS)}.")
    X, texts, _, notes = read_rows(path, model, model.encoder_, True, reading)
    assert texts is not None
    labels = like_classes(texts, model.classes_, model.grouped, notes).tolist()
    tell(notes)
    classes = list(dict.fromkeys([*model.classes_.tolist(), *labels]))
    places = {label: code for code, label in enumerate(classes)}
    true, called = (np.array([places[x] for x in y]) for y in (labels, model.predict(X).tolist()))
    scores = class_scores(model.classifier_, model.encoder_.transform(X), np.array(classes, object))
    confusion = confusion_matrix(true, called, labels=np.arange(len(classes)))
    result = Assessment(classes, confusion, mean_auc(true, scores), positive=model.positive)
    if len(classes) == 2 and np.bincount(true, minlength=2).min() > 1:
        interval, side = auc_interval(true, scores[:, 1]), places[model.positive]
        truth, calls = (true == side).astype(int), (called == side).astype(int)
        found = _cheapest(
            truth, calls, model.predict_proba(X)[:, side], _DEFAULT_COSTS | (costs or {})
        )
        return dataclasses.replace(result, auc_interval=(interval.low, interval.high), **found)
    if costs is not None:
        raise ValueError(
            "a threshold by cost needs two classes, with two rows or more of each. "
            "To make two from many, train with --positive or --negative."
        )
    return result
