"""Results in the types that JSON has."""

from collections.abc import Sequence
from typing import Any

from fastclf.metrics import OperatingPoint


def as_dicts(items: Sequence[Any] | None) -> list[dict[str, Any]] | None:
    """Convert named tuples."""
    return None if items is None else [item._asdict() for item in items]


def point_as_dict(point: OperatingPoint | None) -> dict[str, float] | None:
    """Convert an operating point, with its precision."""
    return None if point is None else point._asdict() | {"precision": point.precision}
