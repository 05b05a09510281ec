"""What fastclf uses of Dask's private names."""

from typing import Any

from distributed import get_worker


def worker_threads() -> int:
    """Count the threads of the worker that runs this task. A local scheduler has no worker."""
    try:
        return int(get_worker().state.nthreads)
    except ValueError:
        return 1


def are_aligned(*frames: Any) -> bool:
    """Say whether data frames come from one table, and so have the same partitions."""
    from dask.dataframe.dask_expr._expr import are_co_aligned  # Slow to import.

    return bool(are_co_aligned(*(frame.expr for frame in frames)))
