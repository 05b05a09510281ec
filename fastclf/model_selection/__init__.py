"""Cross-validation that equals refitting every split, yet often costs little more than one fit.

The splitters are scikit-learn's own.
"""

from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePGroupsOut,
    LeavePOut,
    ParameterGrid,
    PredefinedSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    train_test_split,
)

from fastclf._core.public_paths import publish
from fastclf.model_selection._compare_scores import ScoreComparison, compare_scores
from fastclf.model_selection._curves import learning_curve, validation_curve
from fastclf.model_selection._evaluate import evaluate
from fastclf.model_selection._evaluation import Evaluation, HeldOutLabels
from fastclf.model_selection._permutation_test import permutation_test_score
from fastclf.model_selection._predict import cross_val_predict
from fastclf.model_selection._search import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)
from fastclf.model_selection._threshold import TunedThresholdClassifierCV
from fastclf.model_selection._validate import cross_val_score, cross_validate

__all__ = [
    "Evaluation",
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "HeldOutLabels",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "ParameterGrid",
    "PredefinedSplit",
    "RandomizedSearchCV",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ScoreComparison",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "TunedThresholdClassifierCV",
    "compare_scores",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "evaluate",
    "learning_curve",
    "permutation_test_score",
    "train_test_split",
    "validation_curve",
]

publish(__name__)
