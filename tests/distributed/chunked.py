"""Rows in awkward chunks: uneven, one empty, one with a single row, and most lacking a class."""

import dask.array as da
import numpy as np

SIZES = (150, 0, 37, 1, 260, 90, 62)


def make_rows(n_classes=3, seed=0, n_features=4):
    """Return rows whose first chunk holds one class, and whose third lacks the last class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=sum(SIZES))
    y[:150], y[150:187] = 0, y[150:187] % max(1, n_classes - 1)
    centres = 1.5 * rng.normal(size=(n_classes, n_features))
    return centres[y] + rng.normal(size=(len(y), n_features)), y


def chunk(array, sizes=SIZES, load=None):
    """Return a Dask array with exactly these chunks. `load(block, number)` makes each one."""
    result = da.from_array(array, (tuple(sizes), *array.shape[1:]), asarray=False)
    if load is not None:
        result = result.map_blocks(lambda b, block_id: load(b, block_id[0]), meta=array[:0])
    assert result.chunks[0] == tuple(sizes)
    return result
