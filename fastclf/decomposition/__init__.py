"""Principal component analysis."""

from fastclf.decomposition._pca import PCA

__all__ = ["PCA"]
