"""How local the Gaussian kernel is on some rows, as a sample of them shows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from fastclf._core.arrays import Matrix
from fastclf._pairwise.kernels import RBF, Kernel

#: Sums are taken box by box where that leaves at most this share of their time.
WORTH_BOXES = 0.7
#: A usual ``gamma * distance^2`` from which the terms of a sum can be skipped.
TYPICAL_EXPONENT = 25.0
#: ``gamma * gap^2`` between regions, whose rows then hardly disturb each other.
SEPARATION = 8.0
#: What it takes to finish a kernel value from a product, in multiply-adds.
FINISHING = 20

_LEAST_ROWS = 6000  # Fewer fill too few boxes.
_MOST_FEATURES = 256  # With more, boxes bound little, and cost much.
_SAMPLE = 192
_NARROW, _CONCENTRATED = 0.05, 0.8


class Locality(NamedTuple):
    """Guesses that need no tree. The defaults are for a kernel that is not local."""

    near: float = 1.0  #: The share of the pairs that are too near to skip.
    varying: float = 1.0  #: The share of a pair's work that stays without two-valued columns.
    mean_kernel: float = 1.0
    #: The share of the kernel's sum that the nearest tenth of the pairs hold. In many dimensions it
    #: is low even for a narrow kernel, as all rows are about equally far apart.
    concentration: float = 0.1

    @property
    def is_narrow(self) -> bool:
        """Whether a row disturbs mostly its neighbours."""
        return self.mean_kernel < _NARROW and self.concentration > _CONCENTRATED

    @property
    def may_repay_boxes(self) -> bool:
        """Whether a tree is worth building."""
        return self.near * self.varying < WORTH_BOXES


def is_large(kernel: Kernel, n_rows: int, n_features: int) -> bool:
    """Say whether sums over so many rows are worth a look at their geometry."""
    gaussian = kernel.kind == RBF and kernel.gamma > 0
    return gaussian and n_rows >= _LEAST_ROWS and n_features <= _MOST_FEATURES


def guess_locality(kernel: Kernel, X: Matrix) -> Locality:
    """Look at all the pairs in a sample of the rows."""
    sample = X[np.random.default_rng(0).choice(X.shape[0], min(_SAMPLE, X.shape[0]), False)]
    sample = sample.toarray() if sparse.issparse(sample) else sample
    with np.errstate(over="ignore"):
        exponents = np.minimum(kernel.gamma * pdist(sample, "sqeuclidean"), 2 * TYPICAL_EXPONENT)
    two_valued = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
    values = np.sort(np.exp(-exponents))
    return Locality(
        near=float(np.mean(exponents < TYPICAL_EXPONENT)),
        varying=1 - float(two_valued.sum()) / (len(two_valued) + FINISHING),
        mean_kernel=float(values.mean()),
        concentration=float(values[-len(values) // 10 :].sum() / values.sum()),
    )
