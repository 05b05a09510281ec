"""Estimators that are simple enough to check by eye, and that record what they are given."""

import os
import warnings

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.protocols.validation import HeldOutPredictions, Shortcuts
from fastclf._core.threads.limits import thread_count

JOBS, FITS = [], []


def blobs(n=30, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    return rng.normal(size=(n, 3)) + 0.8 * np.eye(3)[y % 3], y


class Centroids(Shortcuts, ClassifierMixin, BaseEstimator):
    """The nearest class mean. `bias` favours the first class, and its values share a job."""

    _shared_parameters = frozenset({"bias"})

    def __init__(self, bias=0.0, power=2, declines=None):
        self.bias, self.power, self.declines = bias, power, declines

    def fit(self, X, y, sample_weight=None):
        if self.bias < 0:
            raise ValueError("bias is negative")
        X, y = np.asarray(X), np.asarray(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        self.classes_ = np.unique(y[weights > 0])
        self.means_ = np.array([np.average(X, 0, weights * (y == k)) for k in self.classes_])
        return self

    def _closeness(self, X):
        distances = (abs(np.asarray(X)[:, None] - self.means_) ** self.power).sum(axis=2)
        return self.bias * (self.classes_ == self.classes_[0]) - distances

    def decision_function(self, X):
        values = self._closeness(X)
        return values[:, 1] - values[:, 0] if len(self.classes_) == 2 else values

    def predict_proba(self, X):
        return softmax(self._closeness(X), axis=1)

    def predict(self, X):
        return self.classes_[self._closeness(X).argmax(axis=1)]

    def _predict_splits(self, fits):
        JOBS.append(fits)
        (X, classes, codes, weights), splits = fits.data, fits.splits
        if self.declines == "all" or (self.declines == "many" and len(splits) > 1):
            return None
        outputs = {name: [] for name in fits.outputs}
        for candidate in fits.candidates:
            models = [
                Centroids(candidate.bias, candidate.power).fit(
                    X[train], codes[train], None if weights is None else weights[train]
                )
                for train in map(splits.train, range(len(splits)))
            ]
            assert all(len(model.classes_) == len(classes) for model in models)
            for name, results in outputs.items():
                held_out = [getattr(m, name)(X[splits.held_out(s)]) for s, m in enumerate(models)]
                results.append(np.concatenate(held_out))
        if self.declines != "some":
            return HeldOutPredictions(outputs)
        declined = np.add.outer(range(len(fits.candidates)), range(len(splits))) % 2 == 1
        for results in outputs.values():
            for result, spoiled in zip(results, declined, strict=True):
                result[np.repeat(spoiled, np.diff(splits.starts))] = -7
        return HeldOutPredictions(outputs, declined)


class Shift(TransformerMixin, BaseEstimator):
    """Centres the rows, overwriting them, and records each fit."""

    def __init__(self, share=1.0):
        self.share = share

    def fit(self, X, y=None):
        if self.share < 0:
            raise ValueError("share is negative")
        FITS.append((self.share, X.copy()))
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        X[:, 0] *= 1 + self.share
        X -= self.share * self.mean_
        return X


class Whereabouts(BaseEstimator):
    """Remembers where it was fitted."""

    def __init__(self, warns=False):
        self.warns = warns

    def fit(self, X, y=None):
        if self.warns:
            warnings.warn("from a worker", ConvergenceWarning, stacklevel=2)
        self.process_, self.threads_ = os.getpid(), thread_count()
        return self

    def score(self, X, y=None):
        return self.process_
