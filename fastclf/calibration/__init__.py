"""Probabilities that mean what they say, from the scores of any classifier."""

from fastclf._core.public_paths import publish
from fastclf.calibration._calibrated_cv import CalibratedClassifierCV

__all__ = ["CalibratedClassifierCV"]

publish(__name__)
