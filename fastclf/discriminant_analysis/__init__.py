"""Fisher's discriminants, linear and with a kernel."""

from fastclf._core.public_paths import publish
from fastclf.discriminant_analysis._kernel import KernelDiscriminantAnalysis
from fastclf.discriminant_analysis._linear import LinearDiscriminantAnalysis

__all__ = ["KernelDiscriminantAnalysis", "LinearDiscriminantAnalysis"]

publish(__name__)
