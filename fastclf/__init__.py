"""Classical classifiers and the tools to validate them, compiled with Numba.

Estimators live under the same module paths as in scikit-learn, such as ``fastclf.svm.SVC``.
`patch` puts them behind scikit-learn's own names.
"""

from fastclf._core.public_paths import keep_old_paths as _keep_old_paths
from fastclf._interop.patch.switch import patch, unpatch

__all__ = ["patch", "unpatch"]
__version__ = "0.1.0"


def load_ipython_extension(shell: object) -> None:
    """Serve ``%load_ext fastclf``."""
    patch()


def unload_ipython_extension(shell: object) -> None:
    """Serve ``%unload_ext fastclf``."""
    unpatch()


_keep_old_paths()
