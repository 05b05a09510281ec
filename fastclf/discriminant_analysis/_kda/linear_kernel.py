"""The linear kernel's discriminant, solved on the rows' coordinates.

A dot product of two rows keeps no digit of a column that is 1e8 times smaller than another.
Coordinates along the principal axes of the landmarks span the same functions, and square nothing.
"""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf.discriminant_analysis._kda.basis import GivenBasis

_EPS = np.finfo(np.float64).eps


def coordinate_basis(landmarks: Matrix) -> tuple[GivenBasis, Array, Array]:
    """Return the basis, its orthonormal axes as rows, and each axis as a sum of the landmarks."""
    rows = landmarks.toarray() if sparse.issparse(landmarks) else landmarks.copy()
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        rows -= rows.mean(axis=0)
    mixtures, singular, axes = np.linalg.svd(rows, full_matrices=False)
    rank = max(1, np.count_nonzero(singular > 10 * _EPS * singular[0]))
    basis = GivenBasis(lambda X, anchors: X @ anchors.T, axes[:rank])
    return basis, axes[:rank], mixtures[:, :rank] / (singular[:rank] if singular[0] else np.inf)
