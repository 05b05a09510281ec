"""The pictures of held-out predictions."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastclf import plot
from fastclf.workflow._compare.families import BASELINE
from fastclf.workflow._compare.ranking import pooled_scores
from fastclf.workflow._compare.scores import metric_name
from fastclf.workflow._final.diagnostics import confidences
from fastclf.workflow._final.importance import ColumnImportance
from fastclf.workflow._report.contents import Ranking
from fastclf.workflow._report.html import Picture

_MOST_CURVES = 6  # More hide each other.
MOST_DOTS = 20


def _intervals(title: str, caption: str, values: dict[str, Any], label: str) -> Picture:
    def draw(ax: Any) -> None:
        plot.intervals(values, ax=ax).set_xlabel(label)

    return Picture(title, caption, draw, max(2.0, 0.9 + 0.26 * len(values)))


def rivals(result: Ranking) -> Iterator[Picture]:
    """Show all the models."""
    models, metric = [m for m in result.models if m.name != BASELINE], metric_name(result.metric)
    values = {m.name: (getattr(m, result.metric), *m.interval) for m in models if m.interval}
    caption = "All are tested on the same rows, so two can differ though their intervals overlap."
    if values:
        yield _intervals("Scores and their 95% intervals", caption, values, metric)
    scored, code = [m for m in models if m.held_out], result._final.task.positive
    if scored and code is not None:
        curves = {model.name: pooled_scores(model, code)[1] for model in scored}
        draw = functools.partial(
            plot.roc_curves, pooled_scores(scored[0], code)[0], curves, log_fpr=True
        )
        caption = "The splits are pooled, so an AUC may differ a little from the table's."
        yield Picture("ROC curves of all the models", caption, draw)


def of_two_classes(result: Ranking) -> Iterator[Picture]:
    """Show the best model's probabilities."""
    final = result._final
    pair, mark = final.two_sided(final.predictions), final.threshold.value
    yield Picture(
        "Precision against recall",
        "The dotted line is the share of positive rows, which is a guess's precision.",
        functools.partial(plot.precision_recall_curves, *pair, threshold=mark),
    )
    yield Picture(
        "Recall against false alarms",
        "The axis is logarithmic, and its left edge stands for no false alarm.",
        functools.partial(plot.roc_curves, *pair, threshold=mark, log_fpr=True),
    )
    yield Picture(
        "Calibration",
        "On the dotted line, a probability means what it says. Bars are 95% intervals.",
        functools.partial(plot.calibration_curve, *pair, pos_label=True),
    )


def of_many_classes(result: Ranking) -> Iterator[Picture]:
    """Show the same for the classes that are missed most, each against the rest."""
    found, (hits, confidence) = result._final.predictions, confidences(result._final)
    present = np.unique(found.true)
    recalls = np.bincount(found.true, hits)[present] / np.bincount(found.true)[present]
    codes = present[np.argsort(recalls, kind="stable")[:_MOST_CURVES]]

    def each_class(curves: Callable[..., Any], ax: Any) -> None:
        for code in codes:
            curves(found.true == code, {result.classes[code]: found.probabilities[:, code]}, ax=ax)

    def calibration(ax: Any) -> None:
        plot.calibration_curve(hits, confidence, pos_label=True, ax=ax)
        ax.set(xlabel="Probability of the predicted class", ylabel="Share that is right")

    which = (
        "Each class" if len(codes) == len(present) else f"The {len(codes)} hardest classes, each"
    )
    caption = "On the dotted line, a probability means what it says. Bars are 95% intervals."
    yield Picture("Calibration", caption, calibration)
    kinds: dict[str, Callable[..., Any]] = {
        "Precision against recall": plot.precision_recall_curves,
        "Recall against false alarms": functools.partial(plot.roc_curves, log_fpr=True),
    }
    for title, curves in kinds.items():
        yield Picture(title, f"{which} against the rest.", functools.partial(each_class, curves))


def importances(found: list[ColumnImportance], metric: str) -> Picture:
    """Show the most important columns."""
    values = {name: (mean, mean - sd, mean + sd) for name, mean, sd in found[:MOST_DOTS]}
    caption = "A line is one standard deviation to each side, over the splits and shuffles."
    return _intervals("Permutation importance", caption, values, f"Fall in {metric_name(metric)}")


def confusion(result: Ranking) -> Picture:
    """Show the best model's confusion matrix."""
    kind = "Held-out predictions, counted" if result.best.held_out else "The mean of a split"
    kind = "Held-out predictions at the threshold" if result.operating_point else kind
    draw = functools.partial(plot.confusion_matrix, result._confusion, result.classes)
    caption = f"{kind}. A cell's shade is its share of the true class."
    return Picture("Confusion matrix", caption, draw, min(6.0, 3.2 + len(result.classes) / 4))
