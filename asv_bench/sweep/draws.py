"""Random choices, and calls that can be printed and then built from either library."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from benchmarks._racing.contestants import SKLEARN, Contestant

#: How often each end of a range is drawn. Slowness lives in the corners.
END_SHARE = 0.08
SKLEARN_ONLY = ("pipeline.", "preprocessing.")


def log_uniform(rng: Random, low: int, high: int) -> int:
    """Draw an integer whose logarithm is uniform, but for the extra weight of the two ends."""
    position = min(max(rng.uniform(-END_SHARE, 1 + END_SHARE), 0), 1)
    return round(math.exp(math.log(low) + position * math.log(max(high, low) / low)))


def sometimes(rng: Random, share: float, **choices: list[Any]) -> dict[str, Any]:
    """Give each parameter one of its choices with that probability, and else leave it out."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < share}


@dataclass(frozen=True)
class FromData:
    """A parameter that is computed from the training rows, such as a radius."""

    text: str
    compute: Callable[[Any], Any]

    def __repr__(self) -> str:
        return f"<{self.text}>"


@dataclass(frozen=True)
class Call:
    """A class or a function, by its path in either library, with its arguments."""

    path: str
    params: dict[str, Any] = field(default_factory=dict)
    args: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        """The name without its package."""
        return self.path.rpartition(".")[2]

    def __repr__(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.params.items())
        return f"{self.name}({', '.join([*map(repr, self.args), *keywords])})"

    def bind(self, library: Contestant, X: Any) -> Callable[..., Any]:
        """Return the call as a function of any further arguments, with its own worked out."""

        def resolve(value: Any) -> Any:
            if isinstance(value, Call):
                return value.bind(library, X)()
            return value.compute(X) if isinstance(value, FromData) else value

        target = (SKLEARN if self.path.startswith(SKLEARN_ONLY) else library).load(self.path)
        args = [resolve(value) for value in self.args]
        params = {name: resolve(value) for name, value in self.params.items()}
        return lambda *more, **changes: target(*args, *more, **params | changes)
