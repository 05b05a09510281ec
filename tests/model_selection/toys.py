"""Estimators that are simple enough to check by eye, and that record what they are given."""

import os
import warnings

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.protocols.validation import Shortcuts
from fastclf._core.threads.limits import thread_count

JOBS, FITS = [], []


def blobs(n=30, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    return rng.normal(size=(n, 3)) + 0.8 * np.eye(3)[y % 3], y


def _dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


class Centroids(Shortcuts, ClassifierMixin, BaseEstimator):
    """The nearest class mean. `bias` favours the first class, and its values share a job."""

    _shared_parameters = frozenset({"bias"})

    def __init__(self, bias=0.0, power=2, declines=None):
        self.bias, self.power, self.declines = bias, power, declines

    def fit(self, X, y, sample_weight=None):
        if self.bias < 0:
            raise ValueError("bias is negative")
        X, y = _dense(X), np.asarray(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        self.classes_ = np.unique(y[weights > 0])
        self.means_ = np.array([np.average(X, 0, weights * (y == k)) for k in self.classes_])
        return self

    def _closeness(self, X):
        distances = (abs(_dense(X)[:, None] - self.means_) ** self.power).sum(axis=2)
        return self.bias * (self.classes_ == self.classes_[0]) - distances

    def decision_function(self, X):
        values = self._closeness(X)
        return values[:, 1] - values[:, 0] if len(self.classes_) == 2 else values

    def predict_proba(self, X):
        return softmax(self._closeness(X), axis=1)

    def predict(self, X):
        return self.classes_[self._closeness(X).argmax(axis=1)]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _predict_splits(self, fits):
        JOBS.append(fits)
        splits, (starts, rows, codes, weights) = fits.splits, fits.training_sets()
        if self.declines == "all":
            return
        for c, candidate in enumerate(fits.candidates):
            outputs = {name: [] for name in fits.outputs}
            declined = (c + np.arange(len(splits))) % 2 == (1 if self.declines == "some" else 2)
            for s, own in enumerate(map(slice, starts, starts[1:])):
                model = Centroids(candidate.bias, candidate.power)
                model.fit(fits.features(s, rows[own]), codes[own], weights[own])
                assert len(model.classes_) == len(fits.data.classes)
                for name, results in outputs.items():
                    values = getattr(model, name)(fits.features(s, splits.held_out(s)))
                    results.append(np.full_like(values, -7) if declined[s] else values)
            yield fits.predictions(c, {k: np.concatenate(v) for k, v in outputs.items()}, declined)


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
