"""Write notices to the terminal."""

import sys


def notify(message: str) -> None:
    """Print one line to standard error, with control characters shown and not obeyed."""
    line = " ".join(message.split())
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    print(f"fastclf: {text}", file=sys.stderr, flush=True)
