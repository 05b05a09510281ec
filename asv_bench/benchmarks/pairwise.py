"""The register tile, beside the matrix product that bounds its speed."""

import numpy as np

from fastclf._pairwise.kernels import RBF, Kernel
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.residuals import recompute

N_ROWS, N_FEATURES = 4096, 784


class Tile:
    """Every pair of rows, in float32 and on all cores."""

    operations = 2 * N_ROWS**2 * N_FEATURES

    def setup(self) -> None:
        X = np.random.default_rng(0).normal(size=(N_ROWS, N_FEATURES))
        self.space, ones = KernelSpace(Kernel(RBF, 1 / N_FEATURES), X), np.ones(N_ROWS)
        self.batch = DualBatch.at_zero(np.array([0, N_ROWS]), np.arange(N_ROWS), ones, -ones, ones)
        self.batch.beta[:] = 1
        # Given one array twice, NumPy would compute only a triangle.
        self.left, self.right = X.astype(np.float32), X.astype(np.float32).T
        self.product = np.empty((N_ROWS, N_ROWS), np.float32)

    def time_kernel_sums(self) -> None:
        recompute(self.space, self.space.fast, self.batch, np.ones(N_ROWS, bool))

    def time_sgemm(self) -> None:
        np.matmul(self.left, self.right, out=self.product)
