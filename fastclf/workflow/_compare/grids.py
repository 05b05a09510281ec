"""Grids of parameters, which reach past an edge where the best value lies."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias


class Axis(NamedTuple):
    """A parameter's values, from the smoothest model on, and those beyond each end, outwards."""

    values: Sequence[Any]
    smoother: Sequence[Any] = ()
    rougher: Sequence[Any] = ()

    def mapped(self, function: Callable[[Sequence[Any]], Sequence[Any]]) -> "Axis":
        """Change each of the three lists."""
        return Axis(*map(function, self))

    def beyond(self, value: Any) -> list[Any]:
        """Return the next value outwards, unless this one lies within or at the very end."""
        outwards = [self.values[0], *self.smoother], [self.values[-1], *self.rougher]
        return [b for line in outwards for a, b in itertools.pairwise(line) if a == value]


Grid: TypeAlias = dict[str, Axis]


def settings_of(grid: Grid) -> list[dict[str, Any]]:
    """List every combination of the first values to try."""
    combinations = itertools.product(*(axis.values for axis in grid.values()))
    return [dict(zip(grid, values, strict=True)) for values in combinations]


def past_the_edges(
    grid: Grid, tried: list[dict[str, Any]], best: dict[str, Any]
) -> list[dict[str, Any]]:
    """List the new settings that lie one step outwards from the best, in one parameter each."""
    steps = [best | {name: v} for name, axis in grid.items() for v in axis.beyond(best[name])]
    return [setting for setting in steps if setting not in tried]


def settings_text(params: dict[str, Any]) -> str:
    """Write parameters as ``--set`` takes them."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(text, value))
        return f"{value:.4g}" if type(value) is float else str(value)

    return " ".join(f"{name}={text(value)}" for name, value in params.items())
