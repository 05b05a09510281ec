"""A seeded shuffle for compiled code. Numba's own generator has a state for each thread."""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline


@inline
def mix(bits: np.uint64) -> np.uint64:
    """Hash 64 bits, as the generator SplitMix64 does."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def shuffle(order: Array, count: int, seed: int) -> None:
    """Permute the first `count` entries in place."""
    state = mix(np.uint64(seed))
    for i in range(count - 1, 0, -1):
        state += np.uint64(0x9E3779B97F4A7C15)
        j = np.uint64(np.int64(mix(state) >> np.uint64(11)) * 2.0**-53 * (i + 1))
        order[i], order[j] = order[j], order[i]
