"""Write notices to the terminal, and results as JSON or CSV."""

import contextlib
import json
import logging
import math
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from fastclf._core.text import printable

_FORMULA = re.compile(r"\s*[=@+-]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_HARMLESS = re.compile(r"[-+]?[\d.]*(e[-+]?\d+)?")


def notify(message: str) -> None:
    """Print one line to standard error, with control characters shown and not obeyed."""
    start = "\r\x1b[K" if sys.stderr.isatty() else ""  # A progress bar may be on the line.
    print(f"{start}fastclf: {printable(' '.join(message.split()))}", file=sys.stderr, flush=True)


class _Notifier(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


@contextlib.contextmanager
def notices_shown() -> Iterator[None]:
    """Show the workflow's notices, and any warning, as one line each."""
    log, handler = logging.getLogger("fastclf.workflow"), _Notifier()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _exit(number: int, _: Any) -> NoReturn:
    raise SystemExit(128 + number)


@contextlib.contextmanager
def exiting_tidily() -> Iterator[None]:
    """Let a signal to stop unwind the block, so that the draft of a file is removed.

    It is only for writing: elsewhere, Python's handler would wait for a long compiled call.
    """
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
                if signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


@contextlib.contextmanager
def printing() -> Iterator[None]:
    """Flush standard output after the block, and name it in an error."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python would try to write the rest again, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None


def _finite(value: Any) -> Any:
    """Write as text the numbers that JSON lacks, such as the C of a hard margin."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_result(result: Any, as_json: bool) -> None:
    """Print a result to standard output."""
    text = json.dumps(_finite(result.to_dict())) if as_json else str(result)
    encoding = sys.stdout.encoding or "utf-8"
    with printing():
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def _inert(cell: Any) -> Any:
    """Keep a cell from being run by a spreadsheet, or obeyed by a terminal."""
    if not isinstance(cell, str):
        return cell
    formula = _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    return "'" * bool(formula) + _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)


def write_csv(frame: Any, file: Any) -> None:
    """Write a data frame to a binary file, in UTF-8."""
    safe = frame.apply(lambda c: c if c.dtype.kind in "iuf" else c.map(_inert))
    safe.rename(columns=_inert).to_csv(file, index=False, lineterminator="\n", mode="wb")
