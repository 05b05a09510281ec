"""The stand-ins of scikit-learn's functions."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from fastclf._interop.pair import Pair
from fastclf._interop.patch.fallback import dispatch


def make_stand_in(pair: Pair) -> Any:
    signature = inspect.signature(pair.original)

    @functools.wraps(pair.original)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if isinstance(kwargs.get("cv"), Iterator):  # A fall-back has to read the splits again.
            kwargs["cv"] = list(kwargs["cv"])
        return dispatch(
            pair.name,
            lambda: pair.counterpart.call(
                lambda: pair.ours, signature.bind(*args, **kwargs).arguments
            ),
            lambda: pair.original(*args, **kwargs),
        )

    vars(stand_in)["_replaced"] = pair
    return stand_in
