"""Lay out text for a terminal."""

from collections.abc import Collection
from typing import Any


def printable(text: str) -> str:
    """Show control characters, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_score(value: float | None) -> str:
    """Write a score, or a dash if there is none."""
    return "-" if value is None else f"{value:.4f}"


def settings_text(params: dict[str, Any]) -> str:
    """Write parameters as ``--set`` takes them."""
    return " ".join(f"{k}={v:.4g}" if type(v) is float else f"{k}={v}" for k, v in params.items())


def text_table(rows: list[list[str]], left: Collection[int] = (0,)) -> list[str]:
    """Align cells to the right, except in the columns at the positions in `left`."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for place in left:
        widths[place] *= -1
    return [
        "  ".join(cell.ljust(-w).rjust(w) for cell, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
