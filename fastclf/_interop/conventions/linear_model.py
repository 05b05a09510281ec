"""A perceptron that visits the rows in scikit-learn's order, and stops by its rule."""

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from fastclf import linear_model
from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import Labels
from fastclf._interop.counterparts.base import MAX_SEED, refuse
from fastclf.linear_model._sgd.driver import PerceptronTrainer
from fastclf.linear_model._sgd.loops import PerceptronRule

_SPARSE_INTERCEPT_STEP = 0.01
_FEW_CLASSES = 16


def _shuffling_seed(random: np.random.RandomState) -> int:
    random.randint(1, MAX_SEED)  # scikit-learn draws this first, and makes no use of it.
    return max(1, int(random.randint(MAX_SEED)))


def _model_seeds(random: np.random.RandomState, n_classes: int) -> list[int]:
    if n_classes == 2:
        return [_shuffling_seed(random)]
    seeds = random.randint(MAX_SEED, size=n_classes)
    return [_shuffling_seed(np.random.RandomState(seed)) for seed in seeds]


class Perceptron(linear_model.Perceptron):
    def _seed(self) -> int:
        return 0  # Each model has its own.

    def _trainer(
        self, X: Matrix, labels: Labels, weights: Array, rule: PerceptronRule
    ) -> PerceptronTrainer:
        n_classes = len(labels.classes)
        refuse(not weights.all(), "a row has no weight")
        too_many = self.shuffle and n_classes > max(_FEW_CLASSES, X.size / X.shape[0])
        refuse(too_many, "an order for each class would outgrow the rows")
        if self.class_weight == "balanced":  # By the counts of rows, whatever their weights.
            factors = len(weights) / (n_classes * np.bincount(labels.codes))
            labels = labels._replace(class_weights=factors)
        step = _SPARSE_INTERCEPT_STEP if sparse.issparse(X) else 1.0
        rule = rule._replace(intercept=rule.intercept * step, grace=0)
        trainer = super()._trainer(X, labels, weights, rule)
        seeds = _model_seeds(check_random_state(self.random_state), n_classes)
        if self.shuffle:
            trainer.shuffle_apart(seeds)
        return trainer
