"""Arrays whose vectors do not straddle cache lines."""

import numpy as np
from numpy.typing import DTypeLike

from fastclf._core.arrays import Array
from fastclf._core.simd.instruction import VECTOR_BYTES


def aligned(count: int, dtype: DTypeLike = np.float64) -> Array:
    """Return zeros that start on a cache line, and on a whole vector."""
    boundary = max(64, VECTOR_BYTES)
    memory = np.zeros(count + boundary, dtype)
    skip = -memory.ctypes.data % boundary // memory.itemsize
    return memory[skip : skip + count]
