"""The classifier and the regressor that consult all the rows within a radius."""

import contextlib
import warnings
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._mixins import RadiusNeighborsMixin
from fastclf.neighbors._supervised import WEIGHTS, NeighborsClassifier, NeighborsRegressor
from fastclf.neighbors._vote.loops import UNIFORM, VoteRule
from fastclf.neighbors._vote.predict import mean_targets, refuse_weightless, tally, weighting_of


def _check_outlier_label(label: Any, classes: Array) -> Any:
    if np.ndim(label):
        raise TypeError(
            f"The outlier_label of classes {classes} is supposed to be a scalar, got {label}."
        )
    with contextlib.suppress(ValueError, TypeError):
        if np.array(label).astype(classes.dtype).item() == label:
            return label
    raise TypeError(
        f"The dtype of outlier_label {label!r} is inconsistent with classes {classes} in y: an "
        f"array of {classes.dtype} cannot hold it."
    )


class RadiusNeighborsClassifier(NeighborsClassifier, RadiusNeighborsMixin):
    """Classify by a vote of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        How far a row may be from the query, and still vote.
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        As for `KNeighborsClassifier`. A callable gets an object array, with one array of distances
        for each query, and returns the weights in the same form.
    algorithm, leaf_size, p, metric
        As for `KNeighborsClassifier`.
    outlier_label : label, list of one label for each output, or "most_frequent", default=None
        The class of a query that has no neighbour. With None, such a query is an error.
    metric_params, n_jobs
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    classes_, effective_metric_, effective_metric_params_, n_samples_fit_, outputs_2d_
        As for `KNeighborsClassifier`.
    outlier_label_ : list or None
        The label of such queries in each output.

    Examples
    --------
    >>> from fastclf.neighbors import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(2, outlier_label=-1).fit([[0], [1], [5]], [0, 0, 1])
    >>> model.predict([[2], [4], [9]])
    array([ 0,  1, -1])
    """

    _parameter_constraints: ClassVar[dict] = {
        **RadiusNeighborsMixin._parameter_constraints,
        "weights": WEIGHTS,
        "outlier_label": [Integral, str, "array-like", None],
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.outlier_label = outlier_label
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _keep_labels(self, classes: list[Array], codes: Array) -> None:
        super()._keep_labels(classes, codes)
        self.outlier_label_: Any = self._outlier_labels()

    def _outlier_labels(self) -> list[Any] | None:
        given, outputs = self.outlier_label, self._classes_by_output
        if given is None:
            return None
        if isinstance(given, str) and given == "most_frequent":
            commonest = (np.bincount(codes).argmax() for codes in self._codes)
            return [classes[code] for classes, code in zip(outputs, commonest, strict=True)]
        labels = [given] * len(outputs) if isinstance(given, str | Integral) else list(given)
        if len(labels) != len(outputs):
            raise ValueError(
                f"The length of outlier_label: {given} is inconsistent with the output length: "
                f"{len(outputs)}"
            )
        return [*map(_check_outlier_label, labels, outputs)]

    def _vote(self, X: Any, with_shares: bool) -> list[tuple[Array, Array]]:
        """Return the winners, -1 without a neighbour, and the shares, for each output."""
        weighting, batches, first = weighting_of(self.weights), [], 0
        with limit_threads(self.n_jobs):
            for voters in self._voters(X, rough=weighting == UNIFORM):
                sizes, batch = np.diff(voters.starts), []
                for classes, codes in zip(self._classes_by_output, self._codes, strict=True):
                    rule = VoteRule(len(classes), weighting, False)
                    winners, shares = tally(rule, voters, codes, [sizes.max()], with_shares)
                    refuse_weightless((winners[0] < 0) & (sizes > 0), first)
                    batch.append((winners[0], shares[0]))
                batches.append(batch)
                first += len(sizes)
        outputs = (zip(*output, strict=True) for output in zip(*batches, strict=True))
        results = [(np.concatenate(won), np.concatenate(shares)) for won, shares in outputs]
        if self.outlier_label_ is None and len(alone := np.flatnonzero(results[0][0] < 0)):
            raise ValueError(
                f"No neighbors found for test samples {np.array2string(alone, threshold=10)} "
                f"within a radius of {self.radius}. Raise radius, or set outlier_label."
            )
        return results

    def predict(self, X: Any) -> Array:
        """Return the class that each query's neighbours vote for, the lowest if they tie.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each without itself.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The labels.
        """
        results = []
        for output, (winners, _) in enumerate(self._vote(X, with_shares=False)):
            results.append(self._classes_by_output[output][winners])
            if self.outlier_label_ is not None:
                results[-1][winners < 0] = self.outlier_label_[output]
        return np.asarray(self._join_outputs(results, with_shares=False))

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, for queries as in `predict`.

        A query with no neighbour gives all to `outlier_label`. If that is none of the classes, its
        shares are all 0, with a warning. If y had several columns, return a list of arrays.
        """
        results = self._vote(X, with_shares=True)
        for output, (winners, shares) in enumerate(results):
            if (winners < 0).any():
                label = self.outlier_label_[output]
                shares[winners < 0] = known = self._classes_by_output[output] == label
                if not known.any():
                    warnings.warn(
                        f"Outlier label {label} is not in training classes, so a query with no "
                        "neighbor has a probability of 0 for every class.",
                        UserWarning,
                        stacklevel=2,
                    )
        return self._join_outputs([shares for _, shares in results], with_shares=True)


class RadiusNeighborsRegressor(NeighborsRegressor, RadiusNeighborsMixin):
    """Predict the mean target of the training rows within a radius.

    Parameters
    ----------
    radius, weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `RadiusNeighborsClassifier`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastclf.neighbors import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [5]], [0, 3, 9]).predict([[2], [4]])
    array([1.5, 9. ])
    """

    _parameter_constraints: ClassVar[dict] = {
        **RadiusNeighborsMixin._parameter_constraints,
        "weights": WEIGHTS,
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> Array:
        """Return the weighted mean of each query's neighbours' targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each without itself.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The predictions, in float64. A query with no neighbour gets NaN, with a warning.
        """
        weighting, batches, counts = weighting_of(self.weights), [], []
        with limit_threads(self.n_jobs):
            for voters in self._voters(X, rough=False):
                counts.append(np.diff(voters.starts))
                batches.append(mean_targets(weighting, voters, self._y, [counts[-1].max()])[0])
        means, alone = np.concatenate(batches), np.concatenate(counts) == 0
        refuse_weightless(np.isnan(means.reshape(len(means), -1)[:, 0]) & ~alone)
        if alone.any():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN. "
                f"They are {alone.sum()} of {len(alone)}, and the first is row {alone.argmax()}.",
                UserWarning,
                stacklevel=2,
            )
        return means
