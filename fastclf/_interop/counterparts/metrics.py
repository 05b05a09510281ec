"""Metrics. Both libraries give the same numbers, so only the time decides."""

import sys
from typing import Any

from fastclf._interop.counterparts.base import FunctionCounterpart, State, refuse

# Rough seconds: to import fastclf, and what scikit-learn spends on a call and on each row.
_LOADING, _CALL, _ROW = 0.2, 1e-3, 2e-7


class Metric(FunctionCounterpart):
    """Leaves the calls to scikit-learn until they have cost as much as loading fastclf would."""

    def __init__(self) -> None:
        self._spent = 0.0

    def call(self, load: Any, arguments: State) -> Any:
        if "fastclf._core.checks" not in sys.modules:
            self._spent += _CALL + _ROW * len(arguments["y_true"])
            refuse(self._spent < _LOADING, "too little work to repay loading fastclf")
        return super().call(load, arguments)


class Report(Metric):
    def call(self, load: Any, arguments: State) -> Any:
        # scikit-learn reads pandas' nullable types as floats, so its keys are "1.0" and not "1".
        types = (getattr(arguments[name], "dtype", None) for name in ("y_true", "y_pred"))
        refuse(any(hasattr(dtype, "numpy_dtype") for dtype in types), "the labels are nullable")
        return super().call(load, arguments)


COUNTERPARTS = {"classification_report": Report(), "*": Metric()}
