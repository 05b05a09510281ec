"""What both discriminants share: Gaussian classes with one covariance, in a whitened projection."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)

from fastclf._core.arrays import Array
from fastclf._core.checks import encode_labels
from fastclf._core.protocols.validation import Shortcuts
from fastclf._linear.classifier import choose_classes, probabilities


class Projection(NamedTuple):
    """Discriminant directions, best first, along which the pooled covariance is the identity."""

    eigenvalues: Array
    directions: Array  #: One in each column.
    centroids: Array  #: The class means along the directions, one in each row.

    def oriented(self) -> "Projection":
        """Fix each direction's arbitrary sign, so that later classes tend to lie higher."""
        # Evenly spaced weights would tie on symmetric layouts, and leave the sign to rounding.
        weights = np.sqrt(np.arange(len(self.centroids)))
        signs = np.where((weights - weights.mean()) @ self.centroids < 0, -1.0, 1.0)
        return Projection(self.eigenvalues, self.directions * signs, self.centroids * signs)

    @property
    def shares(self) -> Array:
        """Each eigenvalue's share of their sum."""
        return self.eigenvalues / (self.eigenvalues.sum() or 1)


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes and each row's position among them, if a model can be fitted."""
    classes, codes = encode_labels(y)
    if len(classes) < 2:
        raise ValueError("A classifier needs more than one class, but y has 1 class.")
    return classes, codes


def resolve_priors(priors: Any, counts: Array) -> Array:
    """Return the checked priors, or the classes' shares of the rows if there are none."""
    if priors is None:
        return counts / counts.sum()
    priors = np.array(priors, dtype=np.float64)
    if priors.shape != counts.shape:
        raise ValueError(
            f"priors has shape {priors.shape}, but there are {len(counts)} classes. "
            "Give one prior for each class, in sorted order."
        )
    if not (np.isfinite(priors).all() and priors.min() >= 0 and priors.any()):
        raise ValueError(f"priors must be non-negative, finite and not all zero, but is {priors}.")
    if abs(priors.sum() - 1) > 1e-5:
        warnings.warn("The priors do not sum to 1. Renormalizing.", UserWarning, stacklevel=2)
    return priors / priors.sum()


def log_of(priors: Array) -> Array:
    """Return the logarithms, with no warning for a prior of zero."""
    return np.log(priors, out=np.full(priors.shape, -np.inf), where=priors > 0)


def class_scores(projected: Array, centroids: Array, priors: Array) -> Array:
    """Return each class's log-probability, up to a constant for each projected row."""
    return projected @ centroids.T + (log_of(priors) - (centroids**2).sum(axis=1) / 2)


class Discriminant(
    Shortcuts, ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Turns a subclass's `decision_function` into labels and probabilities."""

    classes_: Array
    explained_variance_ratio_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def predict(self, X: Any) -> Array:
        """Return the class of each row. A tie goes to the first class."""
        winners = choose_classes(self.decision_function(X))
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class, in the order of `classes_`."""
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, which is at least -708.4."""
        return np.log(np.maximum(self.predict_proba(X), np.finfo(np.float64).smallest_normal))
