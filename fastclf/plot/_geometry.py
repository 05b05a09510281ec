"""Pictures of rows in a plane: a classifier's regions, and a discriminant's projection."""

import copy
import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf.plot._style import (
    axes_or_new,
    class_style,
    final_step,
    legend_beside,
    plain,
    through_steps,
)

_CROWD = 2000  # From this many rows on, marks are small, and drawn as pixels in a vector file.


def _dense(X: Any) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def _classes(model: BaseEstimator, y: Array) -> list[Any]:
    """List the model's classes, and then any others in y, so that each keeps its colour."""
    known = np.asarray(getattr(model, "classes_", [])).tolist()
    return list(dict.fromkeys([*known, *np.unique(y).tolist()]))


def _scatter(ax: Axes, points: Array, y: Array, classes: list[Any]) -> None:
    crowded = len(y) >= _CROWD
    marks = {"s": 8 if crowded else 24, "linewidths": 0 if crowded else 0.5, "rasterized": crowded}
    for code, label in enumerate(classes):
        own = points[y == label]
        layer = 3 - len(own) / len(y)  # A rare class lies on top.
        style: dict[str, Any] = class_style(code) | marks
        ax.scatter(*own.T, label=plain(label), edgecolors="white", zorder=layer, **style)


def _ticks(values: Array, resolution: int) -> Array:
    pad = 0.08 * np.ptp(values) or max(1.0, 0.01 * abs(values[0]))
    return np.linspace(values.min() - pad, values.max() + pad, resolution)


def _shade_regions(ax: Axes, grid: Any, predicted: Array, classes: list[Any]) -> None:
    for code, label in enumerate(classes):
        inside = (predicted == label).reshape(grid[0].shape).astype(float)
        if inside.any():
            ax.contourf(*grid, inside, [0.5, 2], colors=[class_style(code)["color"]], alpha=0.2)


def _lead(svm: BaseEstimator, rows: Any) -> Array | None:
    """Return values that are 1 or -1 on an SVM's margins, or None if the model has no margins."""
    n_classes, pairwise = len(svm.classes_), hasattr(svm, "support_")
    if n_classes == 2 and (pairwise or "hinge" in str(getattr(svm, "loss", ""))):
        return np.asarray(svm.decision_function(rows))
    if not pairwise:
        return None
    values = copy.copy(svm).set_params(decision_function_shape="ovo").decision_function(rows)
    leads = np.full((n_classes, len(values)), np.inf)  # Each class's, over its nearest rival.
    for pair, (a, b) in enumerate(itertools.combinations(range(n_classes), 2)):
        leads[a] = np.minimum(leads[a], values[:, pair])
        leads[b] = np.minimum(leads[b], -values[:, pair])
    return np.asarray(leads.max(axis=0))


def _draw_margins(ax: Axes, grid: Any, lead: Array, binary: bool) -> None:
    lead = lead.reshape(grid[0].shape)
    if binary and lead.min() < 0 < lead.max():
        ax.contour(*grid, lead, [0], linewidths=0.9, colors="0.2")
    if levels := [edge for edge in ([-1, 1] if binary else [1]) if lead.min() < edge < lead.max()]:
        ax.contour(*grid, lead, levels, linestyles="dashed", linewidths=0.9, colors="0.2")
        ax.plot([], [], "--", color="0.2", linewidth=0.9, label="margin")


def _support_vectors(model: BaseEstimator, X: Any, points: Array) -> Array | None:
    """Find the support vectors in the plane of X."""
    svm = final_step(model)
    if not hasattr(svm, "support_") or 0 in svm.support_vectors_.shape:
        return None
    vectors, rows = _dense(svm.support_vectors_), through_steps(model, X)
    if rows is X:
        return vectors
    # A pipeline has moved them, but they are among these rows if the model was fitted on them.
    if svm.shape_fit_[0] == len(points) and np.allclose(_dense(rows)[svm.support_], vectors):
        return points[svm.support_]
    return None


def _draw_svm(ax: Axes, model: BaseEstimator, grid: Any, cells: Any, vectors: Array | None) -> None:
    svm = final_step(model)
    if (lead := _lead(svm, through_steps(model, cells))) is not None:
        _draw_margins(ax, grid, lead, binary=len(svm.classes_) == 2)
    if vectors is not None:
        crowded = len(vectors) > _CROWD / 10
        ring: dict[str, Any] = {
            "s": 30 if crowded else 80,
            "linewidths": 0.3 if crowded else 0.7,
            "zorder": 3,
        }
        ax.scatter(*vectors.T, facecolors="none", edgecolors="0.1", label="support vector", **ring)


def decision_regions(
    model: BaseEstimator, X: Any, y: Any, *, resolution: int = 400, ax: Axes | None = None
) -> Axes:
    """Colour the plane by predicted class, under the rows. An SVM also shows its margins.

    Parameters
    ----------
    model : fitted classifier, pipeline or search
        It must take two features. An SVM's support vectors are ringed; in a pipeline, only if X
        is what it was fitted on.
    X : array-like of shape (n_samples, 2)
        The rows to draw. A data frame's columns name the axes.
    y : array-like of shape (n_samples,)
        Their labels.
    resolution : int, default=400
        The points along each side of the grid on which the model is asked.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    if np.shape(X)[1:] != (2,):
        raise ValueError(
            f"decision_regions needs two features, but X has shape {np.shape(X)}. Fit the model "
            "on two columns, or on a projection such as PCA(2)."
        )
    if resolution < 2:
        raise ValueError(f"resolution must be at least 2, but is {resolution}.")
    check_consistent_length(X, y)
    points, y, names = check_array(_dense(X), dtype=float), column_or_1d(y), ["x1", "x2"]
    grid = np.meshgrid(*(_ticks(column, resolution) for column in points.T))
    cells = np.column_stack([side.ravel() for side in grid])
    if hasattr(X, "columns"):
        names = list(X.columns)
        cells = type(X)(dict(zip(names, cells.T, strict=True)))
    predicted, classes, ax = model.predict(cells), _classes(model, y), axes_or_new(ax)
    _shade_regions(ax, grid, predicted, classes)
    _scatter(ax, points, y, classes)
    _draw_svm(ax, model, grid, cells, _support_vectors(model, X, points))
    ax.set(xlim=grid[0][0, [0, -1]], ylim=grid[1][[0, -1], 0])
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    legend_beside(ax)
    return ax


def _histograms(ax: Axes, values: Array, y: Array, classes: list[Any]) -> None:
    edges = np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(values)) * 1.5, 10, 60)))
    for code, label in enumerate(classes):
        counts, colour = np.histogram(values[y == label], edges)[0], class_style(code)["color"]
        shares = counts / max(counts.sum(), 1)  # Counts would hide a rare class.
        ax.stairs(shares, edges, fill=True, alpha=0.5, color=colour, label=plain(label))
    ax.set_ylabel("Share of the class")


def _direction_name(transformer: BaseEstimator, index: int) -> str:
    name = f"{'Discriminant' if hasattr(transformer, 'classes_') else 'Component'} {index + 1}"
    shares = getattr(transformer, "explained_variance_ratio_", [])
    return f"{name} ({shares[index]:.1%})" if len(shares) > 1 else name


def projection(model: BaseEstimator, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Show the rows on a discriminant's first two directions, or as histograms on its only one.

    Parameters
    ----------
    model : fitted transformer, pipeline or search
        A linear or kernel discriminant, or any other projection, such as PCA.
    X : array-like of shape (n_samples, n_features)
        The rows to project.
    y : array-like of shape (n_samples,)
        Their labels.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    if not hasattr(model, "transform"):
        name = type(final_step(model)).__name__
        raise ValueError(f"{name} has no transform to draw. Use a discriminant, or PCA.")
    check_consistent_length(X, y)
    points = _dense(model.transform(X))
    y, transformer = column_or_1d(y), final_step(model)
    if points.shape[1] == 0:
        raise ValueError("The model found no direction that separates the classes.")
    classes, ax = _classes(transformer, y), axes_or_new(ax)
    if points.shape[1] == 1:
        _histograms(ax, points[:, 0], y, classes)
    else:
        _scatter(ax, points[:, :2], y, classes)
        ax.set_ylabel(_direction_name(transformer, 1))
    ax.set_xlabel(_direction_name(transformer, 0))
    legend_beside(ax)
    return ax
