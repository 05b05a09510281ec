"""What fastclf uses of joblib's backends beyond their documented interface."""

import uuid
import warnings
from typing import Any

from joblib.parallel import BACKENDS, get_active_backend


def new_backend(name: str) -> Any:
    return BACKENDS[name](nesting_level=0)


def configured_backend() -> tuple[Any, int | None] | None:
    """Return the backend and the `n_jobs` of an active ``parallel_config``, if there is one."""
    backend, n_jobs = get_active_backend()
    # Only a backend that was not chosen gives way to a preference.
    chosen = type(get_active_backend(prefer="threads")[0]) is type(backend)
    return (backend, n_jobs) if chosen or n_jobs is not None else None


def is_nested(backend: Any) -> bool:
    """Say whether this backend was handed to one of several workers."""
    return bool(backend.nesting_level)


def uses_threads(backend: Any) -> bool:
    return getattr(backend, "uses_threads", False)


def is_dask(backend: Any) -> bool:
    return hasattr(backend, "client")


def holding(backend: Any, data: Any) -> Any:
    """Return a Dask backend whose workers each hold the data already.

    Left to itself, joblib would scatter it again for each round of tasks, and scattered data dies
    with its worker. The result of a task can be made again.
    """
    client = backend.client
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = client.submit(lambda: data, key=f"rows-{uuid.uuid4().hex}")
    with backend.retrieval_context():  # If this is itself a task, it frees its thread to wait.
        client.replicate([future])
    copy = type(backend)(client=client, **backend.submit_kwargs)
    copy.data_futures, copy.nesting_level = {id(data): future}, 0
    return copy
