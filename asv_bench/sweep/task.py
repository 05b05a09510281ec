"""What a setting asks of each library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweep.draws import Call

#: The unit of the estimates of cost: about what one core does in a second.
OPERATIONS_PER_SECOND = 2e9


@dataclass(frozen=True)
class Task:
    """An estimator to fit and to ask, or a function to call on the data."""

    call: Call
    #: A rough count of fastclf's operations.
    cost: float
    #: Reads what is to be compared from the fitted model, or the function's result, and the data.
    #: The function comes from `answers` or `objectives`.
    answer: Callable[[Any, Any], Any]
    #: The method that is timed on many rows and on one, if any.
    method: str | None = "predict"
    #: scikit-learn's call, where it is another.
    peer_call: Call | None = None
    has_peer: bool = True
    regression: bool = False
    #: Whether work may move between the fit and the first answer, so that only their sum counts.
    lazy: bool = False
    #: The number of calls of `partial_fit` that stand for `fit`, if not 0.
    batches: int = 0
    #: Changes to scikit-learn's parameters that make it more exact, the cheapest first.
    tighter: tuple[dict[str, Any], ...] = ()
    #: Memory that a parameter grants, such as `cache_size`, in bytes.
    granted: int = 0
    #: The share of the training rows that a search returns for each query.
    share_returned: float = 0.0
    #: Picks a function's arguments from the data.
    arguments: Callable[[Any], tuple[Any, ...]] | None = None
