"""Measures of predicted labels and of scores, with intervals, tests and thresholds."""

from fastclf._core.public_paths import publish
from fastclf.metrics._classification import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    precision_score,
    recall_score,
)
from fastclf.metrics._curves import precision_recall_curve, roc_curve
from fastclf.metrics._delong import AucComparison, AucInterval, auc_interval, compare_auc
from fastclf.metrics._mcnemar import McNemarResult, mcnemar
from fastclf.metrics._ranking import average_precision_score, roc_auc_score
from fastclf.metrics._report import classification_report
from fastclf.metrics._threshold import OperatingPoint, best_threshold

__all__ = [
    "AucComparison",
    "AucInterval",
    "McNemarResult",
    "OperatingPoint",
    "accuracy_score",
    "auc_interval",
    "average_precision_score",
    "balanced_accuracy_score",
    "best_threshold",
    "classification_report",
    "compare_auc",
    "confusion_matrix",
    "f1_score",
    "mcnemar",
    "precision_recall_curve",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]

publish(__name__)
