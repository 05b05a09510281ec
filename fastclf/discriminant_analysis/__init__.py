"""Discriminant analysis: linear, quadratic, and with a kernel."""

from fastclf._core.public_paths import publish
from fastclf.discriminant_analysis._kernel import KernelDiscriminantAnalysis
from fastclf.discriminant_analysis._linear import LinearDiscriminantAnalysis
from fastclf.discriminant_analysis._quadratic import QuadraticDiscriminantAnalysis

__all__ = [
    "KernelDiscriminantAnalysis",
    "LinearDiscriminantAnalysis",
    "QuadraticDiscriminantAnalysis",
]

publish(__name__)
