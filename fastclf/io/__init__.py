"""Saved models, LIBSVM's model format, and conversion to and from scikit-learn."""

from fastclf._core.public_paths import publish
from fastclf.io._conversion import from_sklearn, to_sklearn
from fastclf.io._libsvm.convert import read_libsvm_model, write_libsvm_model
from fastclf.io._saving import load, save

__all__ = ["from_sklearn", "load", "read_libsvm_model", "save", "to_sklearn", "write_libsvm_model"]

publish(__name__)
