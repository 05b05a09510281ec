"""What all the pictures share: axes, colours, legends and the escaping of users' text."""

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator

from fastclf._core.text import printable

_MARKERS = "osD^vP"
_LONGEST_TEXT = 40
_LEGEND_ROWS = 18


def axes_or_new(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # It picks a window system, which a server may not have.

    return plt.subplots(layout="constrained")[1]


def plain(value: Any) -> str:
    """Turn a label into one short line that matplotlib shows as it is."""
    text = printable(str(value))
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
    # Dollar signs would start a formula, and a leading underscore hides an entry of a legend.
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def class_style(code: int) -> dict[str, Any]:
    """Give a class a colour and a marker, so that it can be told apart without the colour."""
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    marker = _MARKERS[(code + code // len(colours) * 3) % len(_MARKERS)]
    return {"color": colours[code % len(colours)], "marker": marker}


def legend_beside(ax: Axes) -> None:
    """Put the legend to the right, where it hides no rows."""
    entries = len(ax.get_legend_handles_labels()[0])
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        ncols=1 + (entries - 1) // _LEGEND_ROWS,
    )


def final_step(model: BaseEstimator) -> BaseEstimator:
    """Look through searches and pipelines, to the estimator that does the work."""
    model = getattr(model, "best_estimator_", model)
    return final_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def through_steps(model: BaseEstimator, X: Any) -> Any:
    """Return the rows as `final_step` gets them."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps"):
        return X
    return through_steps(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
