"""Precision, recall and F1 of every class, as one table."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastclf.metrics._confusion_counts import (
    ConfusionCounts,
    LabelPairs,
    count_by_label,
    count_by_row,
    mean_of_defined,
    ratios,
    read_label_pairs,
)

_COLUMNS = ("precision", "recall", "f1-score", "support")
_CELL = 10

Line = tuple[str, list[Any]]


def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Any = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Tabulate the precision, recall, F1 and support of each class, and their averages.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        True and predicted labels, or multilabel matrices of 0 and 1.
    labels : array-like, optional
        The labels to list, in order. By default, all that occur.
    target_names : list of str, optional
        The names to show for those labels.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    digits : int, default=2
        Decimal places in the text.
    output_dict : bool, default=False
        Return a dict of unrounded figures for each line, in place of text.
    zero_division : {"warn", 0, 1, nan}, default="warn"
        The value of 0 / 0, as for `precision_score`.

    Returns
    -------
    str or dict
    """
    pairs = read_label_pairs(y_true, y_pred, sample_weight)
    counts = count_by_label(pairs, labels)
    scores = _three_scores(counts, zero_division)
    names = _names(pairs, labels, target_names)
    lines = [(name, figures) for name, *figures in zip(names, *scores, counts.true, strict=False)]
    summary = _averages(pairs, labels, counts, scores, zero_division)
    if not output_dict:
        return _as_text(lines, summary, digits)
    table: dict[str, Any] = {name: _as_dict(figures) for name, figures in lines}
    for name, figures in summary:
        table[name] = figures[2] if name == "accuracy" else _as_dict(figures)
    return table


def _three_scores(counts: ConfusionCounts, zero_division: Any) -> list[Any]:
    return [ratios(metric, counts, zero_division) for metric in ("Precision", "Recall", "F-score")]


def _names(pairs: LabelPairs, labels: Any, target_names: Any) -> list[str]:
    listed = pairs.classes if labels is None else np.asarray(labels)
    if target_names is not None and len(target_names) != len(listed):
        message = f"There are {len(listed)} labels, but {len(target_names)} target_names."
        if labels is None:
            raise ValueError(f"{message} Say which labels they name, with labels.")
        warnings.warn(message, stacklevel=3)
    return [str(name) for name in (listed if target_names is None else target_names)]


def _averages(
    pairs: LabelPairs, labels: Any, counts: ConfusionCounts, scores: list[Any], zero_division: Any
) -> list[Line]:
    every_class = labels is None or set(pairs.classes.tolist()) <= set(np.asarray(labels))
    pooled = [float(score[0]) for score in _three_scores(counts.pooled(), zero_division)]
    averages: dict[str, list[Any]] = {"micro avg": pooled}
    if every_class and not pairs.multilabel:
        averages = {"accuracy": [None, None, pooled[2]]}
    averages["macro avg"] = [mean_of_defined(score) for score in scores]
    averages["weighted avg"] = [mean_of_defined(score, counts.true) for score in scores]
    if pairs.multilabel:
        by_row = _three_scores(count_by_row(pairs, labels), zero_division)
        averages["samples avg"] = [mean_of_defined(score, pairs.weights) for score in by_row]
    return [(name, [*figures, counts.true.sum()]) for name, figures in averages.items()]


def _as_dict(figures: list[Any]) -> dict[str, float]:
    return dict(zip(_COLUMNS, map(float, figures), strict=True))


def _as_text(lines: list[Line], summary: list[Line], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in lines + summary))

    def layout(name: str, cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell}".rjust(_CELL) for cell in cells) + "\n"

    def show(name: str, figures: list[Any]) -> str:
        scores = ["" if score is None else f"{score:.{digits}f}" for score in figures[:3]]
        return layout(name, [*scores, figures[3]])

    blocks = ("".join(show(*line) for line in block) for block in (lines, summary))
    return "\n".join([layout("", _COLUMNS), *blocks])
