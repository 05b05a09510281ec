"""Time and peak memory of PCA on generated data, so they run anywhere."""

import numpy as np
from scipy import sparse

from benchmarks._racing.measure import peak_bytes
from fastclf.decomposition import PCA

SHAPES = {"tall": (100_000, 100), "square": (2000, 2000), "wide": (300, 20_000)}


class Components:
    """`PCA` on each shape of data that takes a different path."""

    params = ([*SHAPES, "sparse"], [10, 200])
    param_names = ("shape", "n_components")

    def setup(self, shape: str, n_components: int) -> None:
        if shape == "sparse":
            self.X = sparse.random_array((2000, 20_000), density=0.005, format="csr", rng=0)
        else:
            n, d = SHAPES[shape]
            self.X = np.random.default_rng(0).normal(size=(n, d)) / np.arange(1, d + 1) ** 0.5
        self.model = PCA(min(n_components, self.X.shape[1])).fit(self.X)

    def time_fit(self, shape: str, n_components: int) -> None:
        self.model.fit(self.X)

    def time_transform(self, shape: str, n_components: int) -> None:
        self.model.transform(self.X)

    def track_peak_memory(self, shape: str, n_components: int) -> int:
        return peak_bytes(lambda: self.model.fit(self.X))

    track_peak_memory.unit = "bytes"
