"""The progress bar that ``verbose=True`` shows, on standard error."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any


@functools.cache
def _bar_class() -> Any:
    # Most runs show no bar, and should not pay for the import.
    from tqdm.auto import tqdm
    from tqdm.std import TqdmDefaultWriteLock

    # tqdm's usual lock spans processes, and making it fixes multiprocessing's start method. A
    # subclass takes just its half for threads, and leaves the user's own bars as they are.
    bar: Any = type("ProgressBar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(TqdmDefaultWriteLock.th_lock)
    return bar


@contextlib.contextmanager
def progress_bar(shown: object, title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much of `total` is done so far."""
    if not shown:
        yield lambda _: None
        return
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with _bar_class()(total=total, desc=title, bar_format=layout, miniters=0) as bar:
        yield lambda done: bar.update(max(0, min(done, total) - bar.n))
