"""What the user should know, other than results."""

import logging
from collections.abc import Iterable

log = logging.getLogger("fastclf.workflow")


def log_notes(notes: Iterable[str], level: int = logging.WARNING) -> None:
    """Log each note once."""
    for note in dict.fromkeys(notes):
        log.log(level, "%s", note)
