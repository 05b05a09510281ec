"""Pictures of classifiers and their results. Each function takes and returns a matplotlib axes."""

import importlib.util

if importlib.util.find_spec("matplotlib") is None:
    raise ImportError('fastclf.plot needs matplotlib: install the extra "fastclf[plot]".')

from fastclf._core.public_paths import publish
from fastclf.plot._curves import calibration_curve, precision_recall_curves, roc_curves
from fastclf.plot._geometry import decision_regions, projection
from fastclf.plot._summaries import confusion_matrix, intervals
from fastclf.plot._training import mistakes_per_pass, validation_curve

__all__ = [
    "calibration_curve",
    "confusion_matrix",
    "decision_regions",
    "intervals",
    "mistakes_per_pass",
    "precision_recall_curves",
    "projection",
    "roc_curves",
    "validation_curve",
]

publish(__name__)
