"""The one way in which a call falls back: ours is tried, and if it raises, scikit-learn's runs.

So no list of unsupported settings can be out of date, and an error is always scikit-learn's own.
"""

from collections.abc import Callable
from typing import TypeVar

from sklearn import get_config

from fastclf._interop.counterparts.base import refuse
from fastclf._interop.patch import report, switch

T = TypeVar("T")


def check_configuration() -> None:
    refuse(not switch.is_on(), "the patch is off")
    refuse(get_config()["array_api_dispatch"], "array API dispatch is enabled")


def dispatch(name: str, ours: Callable[[], T], theirs: Callable[[], T]) -> T:
    """Return ``ours()``, or else ``theirs()``."""
    with report.timed(name) as call:
        try:
            check_configuration()
            return ours()
        except Exception as error:  # noqa: BLE001 (Whatever ran without the patch must run.)
            call.reason = str(error) or type(error).__name__
        # Outside the handler, so that our error is no part of a traceback.
        return theirs()
