"""The compiled loop that packs short texts into integers."""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf._tables.reader.delimited_loops import load_word

LONGEST = 7  # The eighth byte holds the length.


@jit
def pack(data: Array, offsets: Array, keys: Array) -> bool:
    """Write a key for each text. Return False if one is too long."""
    for cell in range(len(keys)):
        start, length, word = offsets[cell], offsets[cell + 1] - offsets[cell], np.uint64(0)
        if length > LONGEST:
            return False
        if start + 8 <= len(data):
            word = load_word(data, start)
        else:
            for i in range(length):
                word |= np.uint64(data[start + i]) << np.uint64(8 * i)
        keys[cell] = np.int64(word) & ((1 << 8 * length) - 1) | length << 8 * LONGEST
    return True
