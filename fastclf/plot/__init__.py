"""Pictures of classifiers and their results. Each function takes and returns a matplotlib axes."""

import importlib.util

if importlib.util.find_spec("matplotlib") is None:
    raise ImportError('fastclf.plot needs matplotlib: install the extra "fastclf[plot]".')

from fastclf._core.public_paths import publish
from fastclf.plot._geometry import decision_regions, projection
from fastclf.plot._results import confusion_matrix, roc_curves
from fastclf.plot._training import mistakes_per_pass, validation_curve

__all__ = [
    "confusion_matrix",
    "decision_regions",
    "mistakes_per_pass",
    "projection",
    "roc_curves",
    "validation_curve",
]

publish(__name__)
