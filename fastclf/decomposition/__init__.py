"""Principal component analysis."""

from fastclf._core.public_paths import publish
from fastclf.decomposition._pca import PCA

__all__ = ["PCA"]

publish(__name__)
