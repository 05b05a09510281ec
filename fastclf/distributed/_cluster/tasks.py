"""The few things that are asked of Dask. It does all the scheduling, sending and retrying."""

import functools
import math
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
from distributed import get_client

from fastclf._core.internals.dask import worker_threads
from fastclf._core.threads.limits import grant_threads

_FAN_IN = 8
MAX_SIDE = 4096  #: Of a matrix that stands for a sparse or wide chunk. `tree` holds 1 GiB of those.


def _on_threads(whole_worker: bool, function: Callable[..., Any], *args: Any) -> Any:
    with grant_threads(worker_threads() if whole_worker else 1):
        return function(*args)


def task(function: Callable[..., Any], *args: Any, whole_worker: bool = False) -> Any:
    """Delay a call. It uses one thread, as Dask expects, unless the others would stand idle."""
    call = functools.partial(_on_threads, whole_worker, function)
    name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    return dask.delayed(call, name=name)(*map(shared, args), dask_key_name=name)


def shared(value: Any) -> Any:
    """Make one node of a value, so that Dask neither looks inside it nor sends it for each task."""
    plain = value is None or isinstance(value, int | float | str) or dask.is_dask_collection(value)
    return (
        value if plain else dask.delayed(value, name=f"shared-{uuid.uuid4().hex}", traverse=False)
    )


def tree(combine: Callable[..., Any], parts: Sequence[Any], *args: Any) -> Any:
    """Reduce by ``combine(*args, *some_parts)``, in an order that no timing can change."""
    args = tuple(map(shared, args))
    while len(parts) > 1:
        parts = [task(combine, *args, *group) for group in groups(parts, _FAN_IN)]
    return parts[0]


def groups(parts: Any, size: int) -> list[Any]:
    return [parts[at : at + size] for at in range(0, len(parts), size)]


def compute(tasks: Sequence[Any]) -> list[Any]:
    return list(dask.compute(*tasks, optimize_graph=False))


def persist(tasks: Sequence[Any]) -> list[Any]:
    """Keep results on the workers. Dask remembers how to make them again if a worker dies."""
    return list(dask.persist(*tasks, optimize_graph=False))


def memory_limits() -> list[float]:
    """Return each worker's limit in bytes. With no cluster, there is one of unknown size."""
    try:
        workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
    except ValueError:
        return [math.inf]
    return [worker["memory_limit"] or math.inf for worker in workers] or [math.inf]
