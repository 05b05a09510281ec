"""How a notice or an error quotes, lists and counts."""

from collections.abc import Iterable
from typing import Any

_QUOTED = 40


def quote(value: Any) -> str:
    """Quote a cell or a name."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED else text[:_QUOTED] + "...")


def listing(items: Iterable[str], most: int = 12) -> str:
    """Join the first items, and count the others."""
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
