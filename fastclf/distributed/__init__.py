"""Fit and predict on Dask arrays and DataFrames, whose rows need not fit on one machine."""

import importlib.util

if importlib.util.find_spec("distributed") is None:
    raise ImportError("fastclf.distributed needs Dask: pip install 'fastclf[dask]'")

from fastclf._core.public_paths import publish
from fastclf.distributed._fit import fit
from fastclf.distributed._predict import predict

__all__ = ["fit", "predict"]

publish(__name__)
