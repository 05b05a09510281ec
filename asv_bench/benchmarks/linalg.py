"""The scatter matrix by our tile, beside BLAS's `syrk` on the same centred blocks."""

import numpy as np

from fastclf._core.arrays import frozen
from fastclf._linalg.scatter import grouped_rows, scatter_about


class Scatter:
    """Rows about the means of three classes."""

    params = ([(200_000, 16), (500_000, 54), (30_000, 200), (30_000, 784)],)
    param_names = ("shape",)

    def setup(self, shape: tuple[int, int]) -> None:
        rng = np.random.default_rng(0)
        self.X, self.means = frozen(rng.normal(size=shape)), frozen(rng.normal(size=(3, shape[1])))
        self.codes = frozen(rng.integers(3, size=shape[0]), np.int64)
        self.time_tile(shape)

    def time_tile(self, shape: tuple[int, int]) -> None:
        scatter_about(grouped_rows(self.X, self.codes), self.means, np.empty((shape[1], shape[1])))

    def time_blas(self, shape: tuple[int, int]) -> None:
        n, d = shape
        step, total = max(256, (1 << (19 if d > 400 else 15)) // d), np.zeros((d, d))
        for first in range(0, n, step):
            block = self.means.take(self.codes[first : first + step], axis=0)
            np.subtract(self.X[first : first + step], block, out=block)
            total += block.T @ block  # NumPy calls syrk for an array times its own transpose.
