"""The progress bar that ``verbose=True`` shows, on standard error."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(shown: object, title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much of `total` is done so far."""
    if not shown:
        yield lambda _: None
        return
    from tqdm.auto import tqdm  # Most runs show no bar, and should not pay for the import.

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=total, desc=title, bar_format=layout, miniters=0) as bar:
        yield lambda done: bar.update(max(0, min(done, total) - bar.n))
