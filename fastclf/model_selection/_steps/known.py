"""Recognises the steps that the engine can run."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from fastclf._core.internals.sklearn import check_parameters, has_callbacks
from fastclf._core.protocols.splits import SplitTable
from fastclf._core.protocols.trust import is_ours
from fastclf.model_selection._steps import pca, scalers, selection

#: It takes the step, a table, and the epsilon of the type that the rows came in.
Runner = Callable[[Any, SplitTable, float], Iterator[SplitTable]]

_RUNNERS: dict[str, tuple[str, Runner]] = {
    "StandardScaler": ("preprocessing", scalers.standard),
    "MinMaxScaler": ("preprocessing", scalers.min_max),
    "MaxAbsScaler": ("preprocessing", scalers.max_abs),
    "RobustScaler": ("preprocessing", scalers.robust),
    "PCA": ("decomposition", pca.project),
    "SelectKBest": ("feature_selection", selection.select),
    "SelectPercentile": ("feature_selection", selection.select),
}


def _is_sklearns(value: Any, package: str, name: str) -> bool:
    """Compare with a public name. A package that was never imported cannot have made the value."""
    return value is getattr(sys.modules.get(f"sklearn.{package}"), name, None)


def runner_for(step: Any) -> Runner | None:
    """Return what runs a step, or None for any other step. A subclass may have changed anything."""
    name = type(step).__name__
    package, runner = _RUNNERS.get(name, ("", None))
    if runner is None or not (is_ours(step) or _is_sklearns(type(step), package, name)):
        return None
    if getattr(step, "clip", False) or has_callbacks(step):
        return None
    if runner is selection.select and not _is_sklearns(step.score_func, package, "f_classif"):
        return None
    try:
        check_parameters(step)
    except ValueError:
        return None
    return runner
