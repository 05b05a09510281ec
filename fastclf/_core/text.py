"""Text for a terminal. This imports nothing slow, since the command line starts with it."""

from collections.abc import Collection


def printable(text: str) -> str:
    """Show control characters, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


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
