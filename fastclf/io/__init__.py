"""Files: saved models, and LIBSVM's model format."""

from fastclf._core.public_paths import publish
from fastclf.io._libsvm.convert import read_libsvm_model, write_libsvm_model
from fastclf.io._saving import load, save

__all__ = ["load", "read_libsvm_model", "save", "write_libsvm_model"]

publish(__name__)
