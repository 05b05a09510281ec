"""Pictures of how a model was chosen and trained."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import BaseEstimator

from fastclf._core.arrays import Array
from fastclf.plot._style import axes_or_new, final_step, plain

_MOST_MARKED = 40  # Past this many points, marks on a line run together.


def _line(n_points: int) -> str:
    return "o-" if n_points <= _MOST_MARKED else "-"


def _one_of(kind: str, chosen: Any, options: list[str]) -> str:
    """Take the named option, which may lack a pipeline's prefix, or else the only option."""
    named = [each for each in options if chosen in (None, each, each.rpartition("__")[2])]
    if len(named) != 1:
        raise ValueError(f"Choose {kind} from {options}; it is {chosen!r}.")
    return named[0]


def _line_through(candidates: list[dict[str, Any]], best: int, parameter: str) -> list[int]:
    """Find the candidates that differ from the best one in this parameter alone."""

    def others(index: int) -> str:  # Values may be arrays or estimators, which == cannot compare.
        return repr(sorted(item for item in candidates[index].items() if item[0] != parameter))

    return [
        i for i, each in enumerate(candidates) if parameter in each and others(i) == others(best)
    ]


def _place_values(ax: Axes, values: list[Any]) -> Array:
    """Set up the horizontal axis for a parameter's values, and return where each one lies."""
    if not all(
        isinstance(v, Real) and not isinstance(v, bool) and np.isfinite(float(v)) for v in values
    ):
        ax.set_xticks(range(len(values)), [plain(value) for value in values])
        return np.arange(len(values))
    places = np.array(values, np.float64)
    # On a linear axis, half of such values would crowd into the first quarter.
    if 0 < 50 * places.min() <= places.max() and np.median(places) < places.max() / 4:
        ax.set_xscale("log")
    elif all(isinstance(value, Integral) for value in values):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return places


def _draw_scores(ax: Axes, places: Array, means: Array, spreads: Array, label: str) -> None:
    order = np.argsort(places)
    places, means, spreads = places[order], means[order], spreads[order]
    (line,) = ax.plot(places, means, _line(len(places)), ms=4, label=label)
    ax.fill_between(
        places, means - spreads, means + spreads, color=line.get_color(), alpha=0.15, lw=0
    )


def validation_curve(
    search: Any, parameter: str | None = None, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the training and validation score against one parameter of a search.

    The other parameters are held at their best values. A band is one standard deviation over the
    splits, and a ring marks the best validation score.

    Parameters
    ----------
    search : fitted GridSearchCV, or its `cv_results_`
        Training scores are drawn if it was made with ``return_train_score=True``.
    parameter : str, optional
        Its name, with or without a pipeline's prefix. Needed if the search varied several.
    metric : str, optional
        The name of a score. Needed if the search had several.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    results = search if isinstance(search, Mapping) else search.cv_results_
    candidates = list(results["params"])
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    names = sorted({name for each in candidates for name in each})
    varied = [name for name in names if len({repr(each.get(name)) for each in candidates}) > 1]
    parameter = _one_of("parameter", parameter, names if parameter else varied or names)
    metric = _one_of("metric", metric, metrics)
    scores = np.asarray(results[f"mean_test_{metric}"], np.float64)
    best = int(np.nanargmax(np.where([parameter in each for each in candidates], scores, np.nan)))
    line, ax = _line_through(candidates, best, parameter), axes_or_new(ax)
    places = _place_values(ax, [candidates[i][parameter] for i in line])
    for part, label in (("train", "training"), ("test", "validation")):
        if (means := results.get(f"mean_{part}_{metric}")) is not None:
            spreads = results.get(f"std_{part}_{metric}", np.zeros(len(means)))
            _draw_scores(ax, places, np.take(means, line), np.take(spreads, line), label)
    ax.plot(places[line.index(best)], scores[best], "ko", fillstyle="none", ms=11, label="best")
    ax.set(xlabel=plain(parameter.rpartition("__")[2]), ylabel=plain(metric))
    ax.legend(fontsize="small")
    return ax


def mistakes_per_pass(model: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw how many mistakes a perceptron made in each pass. On separable rows they reach zero.

    Parameters
    ----------
    model : fitted Perceptron, or a pipeline or search that ends in one
        With more than two classes, the mistakes of each class's model are added up. The sum drops
        when one of them stops early.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    perceptron = final_step(model)
    if not hasattr(perceptron, "mistakes_"):
        raise ValueError(f"This {type(perceptron).__name__} is not a fitted fastclf Perceptron.")
    mistakes, ax = perceptron.mistakes_, axes_or_new(ax)
    ax.plot(np.arange(1, len(mistakes) + 1), mistakes, _line(len(mistakes)), ms=4, clip_on=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Pass", ylabel="Mistakes", ylim=(0, 1.08 * max(1, *mistakes)))
    return ax
