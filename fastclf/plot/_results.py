"""Pictures of how well a classifier did: ROC curves and the confusion matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay

from fastclf._core.arrays import Array
from fastclf.metrics import roc_auc_score, roc_curve
from fastclf.metrics._inputs import positive_rows, read_truth
from fastclf.plot._style import axes_or_new, plain

_MOST_WRITTEN = 30  # With more classes, no number fits in a cell.


def _mark_threshold(ax: Axes, curve: tuple[Array, ...], threshold: float, colour: Any) -> None:
    fpr, tpr, thresholds = curve
    point = np.count_nonzero(thresholds[1:] >= threshold)
    label = f"threshold {threshold:.3g}: TPR {tpr[point]:.1%}, FPR {fpr[point]:.1%}"
    style = {"color": colour, "markeredgecolor": "black", "zorder": 3}
    ax.plot(fpr[point], tpr[point], "o", label=label, **style)


def _draw_curve(
    ax: Axes, positive: Array, name: Any, scores: Any, weights: Any, threshold: float | None
) -> None:
    area = f"AUC {roc_auc_score(positive, scores, sample_weight=weights):.3f}"
    curve = roc_curve(positive, scores, sample_weight=weights, drop_intermediate=False)
    (line,) = ax.plot(*curve[:2], label=area if name is None else f"{plain(name)} ({area})")
    if threshold is not None:
        _mark_threshold(ax, curve, threshold, line.get_color())


def roc_curves(
    y_true: Any,
    y_score: Any,
    *,
    threshold: float | Mapping[Any, float] | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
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
    ax : Axes, optional
        Where to draw, perhaps over earlier curves. By default, a new figure.

    Returns
    -------
    Axes
    """
    positive = positive_rows(read_truth(y_true), pos_label)
    curves = y_score if isinstance(y_score, Mapping) else {None: y_score}
    marks = threshold if isinstance(threshold, Mapping) else dict.fromkeys(curves, threshold)
    if unknown := [name for name in marks if name not in curves]:
        raise ValueError(f"threshold names {unknown}, which y_score lacks.")
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], ":", color="0.6", linewidth=1)
    for name, scores in curves.items():
        _draw_curve(ax, positive, name, scores, sample_weight, marks.get(name))
    ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc="lower right", fontsize="small")
    return ax


def _cell_text(value: float, normalize: bool) -> str:
    if normalize:
        return "<1%" if 0 < value < 0.005 else ">99%" if 0.995 <= value < 1 else f"{value:.0%}"
    if value >= 100 or value.is_integer():
        return f"{value:,.0f}"
    return "<0.01" if value < 0.005 else f"{value:.{1 if value >= 10 else 2}f}"


def _write_cells(ax: Axes, values: Array, shares: Array, normalize: bool) -> None:
    """Write each cell's number, at a size that fits. A large matrix leaves out its zeros."""
    cells = np.argwhere(values > (0 if len(values) > 6 else -1))
    texts = [_cell_text(values[i, j], normalize) for i, j in cells]
    side = min(ax.bbox.width, ax.bbox.height) * 72 / ax.figure.dpi / len(values)
    size = min(11, 0.7 * side, 1.4 * side / max(map(len, texts), default=1))
    for (i, j), text in zip(cells, texts, strict=True):
        colour = "white" if shares[i, j] > 0.55 else "0.1"
        ax.text(j, i, text, ha="center", va="center", color=colour, fontsize=size)


def confusion_matrix(
    matrix: Any, labels: Any = None, *, normalize: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw a confusion matrix. A cell's shade is its share of the true class, however rare.

    Parameters
    ----------
    matrix : array-like of shape (n_classes, n_classes)
        Counts with true classes as rows, from `metrics.confusion_matrix` or `evaluate`.
    labels : array-like of shape (n_classes,), optional
        The names of the classes.
    normalize : bool, default=False
        Write the shares in place of the counts.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    if np.ndim(matrix) != 2 or len(matrix) != np.shape(matrix)[1]:
        raise ValueError(
            f"matrix must be square, but has shape {np.shape(matrix)}. "
            "Make it with fastclf.metrics.confusion_matrix(y_true, y_pred)."
        )
    counts = np.asarray(matrix, np.float64)
    names = [plain(label) for label in (range(len(counts)) if labels is None else labels)]
    if len(names) != len(counts):
        raise ValueError(f"There are {len(names)} labels for {len(counts)} classes.")
    totals = counts.sum(axis=1, keepdims=True)
    shares = np.divide(counts, totals, out=np.zeros_like(counts), where=totals > 0)
    ax = axes_or_new(ax)
    ConfusionMatrixDisplay(shares, display_labels=names).plot(
        include_values=False, cmap="Blues", ax=ax, colorbar=False, im_kw={"vmin": 0, "vmax": 1}
    )
    ax.tick_params(labelsize=min(10, 180 / len(names)))
    if max(map(len, names)) > max(2, 36 / len(names)):
        for tick in ax.get_xticklabels():
            tick.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    if len(counts) <= _MOST_WRITTEN:
        _write_cells(ax, shares if normalize else counts, shares, normalize)
    return ax
