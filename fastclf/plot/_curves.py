"""Pictures of a classifier's scores: ROC, precision against recall, and calibration."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from fastclf._core.arrays import Array
from fastclf.metrics import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from fastclf.metrics._inputs import as_scores, one_column, positive_rows, read_truth
from fastclf.plot._style import axes_or_new, plain

_UNIT = (-0.02, 1.02)
_GUIDE: dict[str, Any] = {"linestyle": ":", "color": "0.6", "linewidth": 1}
_MARK: dict[str, Any] = {"markeredgecolor": "black", "zorder": 3, "clip_on": False}
_Z = 1.96


def _named(y_score: Any, threshold: Any) -> Iterator[tuple[Any, Any, float | None]]:
    """Pair each curve's name with its scores, and with any threshold to mark."""
    curves = y_score if isinstance(y_score, Mapping) else {None: y_score}
    marks = threshold if isinstance(threshold, Mapping) else dict.fromkeys(curves, threshold)
    if unknown := [name for name in marks if name not in curves]:
        raise ValueError(f"threshold names {unknown}, which y_score lacks.")
    return ((name, scores, marks.get(name)) for name, scores in curves.items())


def _label(name: Any, summary: str) -> str:
    return summary if name is None else f"{plain(name)} ({summary})"


def _for_log_axis(fpr: Array, tpr: Array, least: float) -> tuple[Array, Array]:
    """Start at the rate `least`, and add points: the straight line across tied scores bends."""
    rates = np.setdiff1d(np.geomspace(least, 1, 200), fpr)
    places = np.searchsorted(fpr, rates)
    fpr, tpr = np.insert(fpr, places, rates), np.insert(tpr, places, np.interp(rates, fpr, tpr))
    return fpr.clip(least), tpr


def _draw_roc(
    ax: Axes, curve: tuple[Array, ...], label: str, threshold: float | None, least: float
) -> None:
    """Draw lower rates at `least`, since 0 has no place on a logarithmic axis."""
    fpr, tpr, thresholds = curve
    (line,) = ax.plot(*_for_log_axis(fpr, tpr, least) if least else (fpr, tpr), label=label)
    if threshold is not None:
        point = np.count_nonzero(thresholds[1:] >= threshold)
        rates = f"TPR {tpr[point]:.1%}, FPR {fpr[point]:.{2 if least else 1}%}"
        label = f"threshold {threshold:.3g}: {rates}"
        ax.plot(
            max(least, fpr[point]), tpr[point], "o", label=label, color=line.get_color(), **_MARK
        )


def roc_curves(
    y_true: Any,
    y_score: Any,
    *,
    threshold: float | Mapping[Any, float] | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    log_fpr: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve of each classifier, with its AUC and its chosen threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_score : array-like of shape (n_samples,), or dict of them by name
        Scores that are higher for the positive class.
    threshold : float, or dict of them by name, optional
        Mark the point of the rule ``y_score >= threshold``, on every curve or on those named.
    pos_label : label, optional
        The positive class. By default, the greater of two labels.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    log_fpr : bool, default=False
        Give the false positive rate a logarithmic axis, from the least that these rows can show.
    ax : Axes, optional
        Where to draw, perhaps over earlier curves. By default, a new figure.

    Returns
    -------
    Axes
    """
    positive, curves = positive_rows(read_truth(y_true), pos_label), _named(y_score, threshold)
    ax, least = axes_or_new(ax), log_fpr * 0.5 / max(1, int((~positive).sum()))
    ax.plot(*[np.geomspace(least, 1) if log_fpr else [0, 1]] * 2, **_GUIDE)
    for name, scores, mark in curves:
        area = roc_auc_score(positive, scores, sample_weight=sample_weight)
        curve = roc_curve(positive, scores, sample_weight=sample_weight, drop_intermediate=False)
        _draw_roc(ax, curve, _label(name, f"AUC {area:.3f}"), mark, least)
    ax.set(xlabel="False positive rate", ylabel="True positive rate", ylim=_UNIT)
    if log_fpr:
        ax.set(xscale="log", xlim=(least, 1))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set(xlim=_UNIT, aspect="equal")
    ax.legend(loc="best" if log_fpr else "lower right", fontsize="small")
    return ax


def precision_recall_curves(
    y_true: Any,
    y_score: Any,
    *,
    threshold: float | Mapping[Any, float] | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each classifier's precision against its recall, with its average precision.

    Parameters
    ----------
    y_true, y_score, threshold, pos_label, sample_weight, ax
        As in `roc_curves`.

    Returns
    -------
    Axes
    """
    positive, curves = positive_rows(read_truth(y_true), pos_label), _named(y_score, threshold)
    ax = axes_or_new(ax)
    for name, scores, mark in curves:
        area = average_precision_score(positive, scores, sample_weight=sample_weight)
        precision, recall, thresholds = precision_recall_curve(
            positive, scores, sample_weight=sample_weight
        )
        (line,) = ax.plot(
            recall, precision, drawstyle="steps-post", label=_label(name, f"AP {area:.3f}")
        )
        if mark is not None and (point := np.searchsorted(thresholds, mark)) < len(thresholds):
            rates = f"recall {recall[point]:.1%}, precision {precision[point]:.1%}"
            label = f"threshold {mark:.3g}: {rates}"
            ax.plot(
                recall[point], precision[point], "o", label=label, color=line.get_color(), **_MARK
            )
    ax.axhline(float(np.average(positive, weights=sample_weight)), **_GUIDE)
    ax.set(xlabel="Recall", ylabel="Precision", xlim=_UNIT, ylim=_UNIT)
    ax.legend(loc="lower left", fontsize="small")
    return ax


def calibration_curve(
    y_true: Any, y_prob: Any, *, n_bins: int = 10, pos_label: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw how often rows are positive, against the probability that they were given.

    A bar is Wilson's 95% interval for a bin's rows, so a bin of few rows shows as such.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_prob : array-like of shape (n_samples,)
        Probabilities of the positive class.
    n_bins : int, default=10
        How many bins of equal width. Empty ones are left out.
    pos_label, ax
        As in `roc_curves`.

    Returns
    -------
    Axes
    """
    positive = positive_rows(read_truth(y_true), pos_label)
    given = one_column(as_scores(y_prob, len(positive), "y_prob"), "y_prob")
    if given.min() < 0 or given.max() > 1:
        raise ValueError("y_prob must hold probabilities, from 0 to 1, as `predict_proba` gives.")
    if n_bins < 1:
        raise ValueError(f"n_bins must be 1 or more, but is {n_bins}.")
    places = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], given)
    _, bins, counts = np.unique(places, return_inverse=True, return_counts=True)
    means, shares = np.bincount(bins, given) / counts, np.bincount(bins, positive) / counts
    pull, ax = _Z**2 / counts, axes_or_new(ax)
    centre, reach = shares + pull / 2, np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    (line,) = ax.plot(means, shares, "o-", ms=4)
    ax.vlines(
        means,
        (centre - reach) / (1 + pull),
        (centre + reach) / (1 + pull),
        line.get_color(),
        alpha=0.5,
    )
    ax.set(xlabel="Predicted probability", ylabel="Share that is positive", xlim=_UNIT, ylim=_UNIT)
    return ax
