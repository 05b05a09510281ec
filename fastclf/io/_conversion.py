"""Conversion of models to and from scikit-learn."""

from typing import Any

from fastclf._interop.convert import with_our_models, with_sklearn_models


def to_sklearn(model: Any) -> Any:
    """Return a copy of a model that needs neither fastclf nor Numba, and predicts the same.

    Parameters
    ----------
    model : estimator
        One of fastclf's, or any pipeline, search or ensemble with some inside. It is not changed.
        What is fitted stays fitted.

    Returns
    -------
    estimator
        With scikit-learn's class of the same name in place of each of fastclf's.

    Raises
    ------
    ValueError
        If a part of the model, which the message names, has no counterpart in scikit-learn.

    Examples
    --------
    >>> from fastclf.io import to_sklearn
    >>> from fastclf.svm import SVC
    >>> model = to_sklearn(SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]))
    >>> type(model).__module__, model.predict([[3]])
    ('sklearn.svm._classes', array([1]))
    """
    return with_sklearn_models(_check_estimator(model))


def from_sklearn(model: Any) -> Any:
    """Return a copy of a scikit-learn model that predicts with fastclf. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        One that fastclf also has, or any pipeline, search or ensemble with some inside. It is not
        changed. Its other parts, such as scalers, stay scikit-learn's.

    Returns
    -------
    estimator
        With fastclf's class of the same name wherever there is one.

    Raises
    ------
    ValueError
        If no part of the model has a counterpart, or if one has a setting that fastclf lacks.
    """
    return with_our_models(_check_estimator(model))


def _check_estimator(model: Any) -> Any:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"Expected an estimator, but got {model!r:.60}.")
    return model
