"""Runs many small factorisations side by side. BLAS would give each of them one thread at most."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastclf._core.threads.limits import thread_count
from fastclf._linalg.blas import MAX_SERIAL_SIDE, serial_blas

T = TypeVar("T")
_LEAST_SIDE = 20  # Smaller work is mostly Python, which threads cannot share.
_AT_ONCE = 1 << 20  # Entries of the matrices that are waiting to be used.


def map_factorisations(function: Callable[[int], T], count: int, side: int) -> Iterator[T]:
    """Yield ``function(i)`` in order. Each call is mostly LAPACK's, on a matrix with this side."""
    if not _LEAST_SIDE <= side <= MAX_SERIAL_SIDE:
        yield from map(function, range(count))
        return
    # The Python round each call keeps only so many busy. More would contend for the GIL.
    step, n_threads = _AT_ONCE // side**2, min(thread_count(), count, 1 + side // _LEAST_SIDE)
    for first in range(0, count, step):
        with serial_blas(), ThreadPoolExecutor(n_threads) as pool:
            mapper = pool.map if n_threads > 1 else map
            results = list(mapper(function, range(first, min(first + step, count))))
        yield from results
