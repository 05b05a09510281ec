"""What ran on fastclf, what fell back and why, and the time in each."""

import contextlib
import dataclasses
import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from fastclf._core.text import text_table

_LONGEST_REASON = 100

_log: str | None = None  # The file to which other processes add their calls.
_owner: int | None = None
_lock, _thread = threading.Lock(), threading.local()


@dataclasses.dataclass
class Call:
    """One call, or the sum of several."""

    name: str
    reason: str = ""  #: Why it fell back, if it did.
    seconds: float = 0.0
    count: int = 1


_totals: dict[tuple[str, str], Call] = {}


def log_path() -> str | None:
    return _log


def join(log: str | None) -> None:
    """Send this process's calls to another's report, if there is one."""
    global _log
    _log = log


def _add(call: Call) -> None:
    # The same refusal may name another row or size each time.
    key = call.name, re.sub(r"[-\d.e]*\d", "", call.reason)
    total = _totals.setdefault(key, Call(call.name, call.reason, count=0))
    total.seconds, total.count = total.seconds + call.seconds, total.count + call.count


def _record(call: Call, log: str) -> None:
    reason = " ".join(call.reason.split()).partition(". ")[0].rstrip(".")
    call.reason = (
        reason if len(reason) <= _LONGEST_REASON else f"{reason[: _LONGEST_REASON - 3]}..."
    )
    if os.getpid() == _owner:
        with _lock:
            _add(call)
        return
    # A line at a time, because a worker is ended without notice. It may also outlive the report.
    with contextlib.suppress(OSError), Path(log).open("a", encoding="utf-8") as file:
        file.write(json.dumps(dataclasses.astuple(call)) + "\n")


@contextlib.contextmanager
def timed(name: str) -> Iterator[Call]:
    """Record a call, less the time of the calls that it makes in this thread."""
    call, log = Call(name), _log
    if log is None:
        yield call
        return
    outer, _thread.call, started = getattr(_thread, "call", None), call, time.perf_counter()
    try:
        yield call
    finally:
        seconds, _thread.call = time.perf_counter() - started, outer
        call.seconds += seconds
        if outer is not None:
            outer.seconds -= seconds
        _record(call, log)


def _format(calls: list[Call]) -> str:
    if not calls:
        return "fastclf: the script called nothing that fastclf provides."
    rows, sums = [["Call", "Ran on", "Calls", "Seconds", "Why it fell back"]], []
    for library, fell_back in (("fastclf", False), ("scikit-learn", True)):
        own = sorted((c for c in calls if bool(c.reason) == fell_back), key=lambda c: -c.seconds)
        rows += [[c.name, library, f"{c.count:,}", f"{c.seconds:.3f}", c.reason] for c in own]
        count, seconds = sum(c.count for c in own), sum(c.seconds for c in own)
        sums.append(["Total", library, f"{count:,}", f"{seconds:.3f}", ""])
    return "\n".join(text_table(rows + sums, left=(0, 1, 4)))


def print_at_exit() -> None:
    """Record from here on, and write the table to standard error when the process ends."""
    import atexit
    import shutil
    import tempfile

    global _log, _owner
    folder, stream = tempfile.mkdtemp(prefix="fastclf-"), sys.stderr
    log = Path(folder, "calls")
    log.touch()
    _log, _owner = str(log), os.getpid()

    def finish() -> None:
        if os.getpid() != _owner:
            return
        lines = log.read_text(encoding="utf-8").split("\n")[:-1]
        shutil.rmtree(folder, ignore_errors=True)
        for line in lines:
            _add(Call(*json.loads(line)))
        with contextlib.suppress(OSError, ValueError):  # The script may have closed either.
            sys.stdout.flush()
        with contextlib.suppress(OSError, ValueError):
            stream.write(f"\n{_format(list(_totals.values()))}\n")

    atexit.register(finish)
