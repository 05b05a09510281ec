"""Pictures of how well a classifier did: the confusion matrix, and scores with their intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay

from fastclf._core.arrays import Array
from fastclf.plot._style import axes_or_new, plain

_MOST_WRITTEN = 30  # With more classes, no number fits in a cell.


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


def intervals(values: Mapping[Any, tuple[float, float, float]], *, ax: Axes | None = None) -> Axes:
    """Draw values with their intervals, one below the other, such as scores or importances.

    Parameters
    ----------
    values : dict
        For each name, from the top: the value, and its lower and upper bound.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    table = np.array(list(values.values()), np.float64)
    if table.shape[1:] != (3,):
        raise ValueError("values must give one name or more a value and its two bounds.")
    ax, places = axes_or_new(ax), np.arange(len(table))
    (dots,) = ax.plot(table[:, 0], places, "o")
    ax.hlines(places, table[:, 1], table[:, 2], dots.get_color())
    ax.set_yticks(places, [plain(name) for name in values])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax
