"""Classical classifiers and the tools to validate them, compiled with Numba.

Estimators live under the same module paths as in scikit-learn, such as ``fastclf.svm.SVC``.
"""

from fastclf._core.public_paths import keep_old_paths as _keep_old_paths

__version__ = "0.1.0"

_keep_old_paths()
