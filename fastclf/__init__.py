"""Classical classifiers and the tools to validate them, compiled with Numba.

Estimators live under the same module paths as in scikit-learn, such as ``fastclf.svm.SVC``.
"""

__version__ = "0.1.0"
