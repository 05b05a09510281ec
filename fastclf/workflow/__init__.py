"""From a file to a chosen, saved model: what the commands do, as functions.

Notices go to the logger ``fastclf.workflow``.
"""

from fastclf._core.public_paths import publish
from fastclf.workflow._assessment import Assessment
from fastclf.workflow._compare_models import compare
from fastclf.workflow._comparison import Comparison
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._evaluate import evaluate
from fastclf.workflow._predict import predict
from fastclf.workflow._read_data import read_data
from fastclf.workflow._train import train
from fastclf.workflow._warmup import warmup

__all__ = [
    "Assessment",
    "Comparison",
    "Dataset",
    "compare",
    "evaluate",
    "predict",
    "read_data",
    "train",
    "warmup",
]

publish(__name__)
