"""The C at which an L1 path begins."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_X_y

from fastclf._core.checks import normalise, weigh_labels
from fastclf._core.internals.sklearn import Interval, StrOptions, validate_params
from fastclf._linear.newton.design import Design


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "y": ["array-like"],
        "loss": [StrOptions({"squared_hinge", "log"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
    },
    prefer_skip_nested_validation=True,
)
def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Return the C up to which an L1 penalty leaves every coefficient 0, and past which not.

    It holds for fits without `class_weight` or `sample_weight`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        That of ``LinearSVC(penalty="l1")``, or of ``LogisticRegression(l1_ratio=1)``.
    fit_intercept : bool, default=True
        As the model has it.
    intercept_scaling : float, default=1.0
        Has no effect, because the intercept is not penalised.

    Returns
    -------
    float

    Examples
    --------
    >>> from fastclf.svm import l1_min_c
    >>> l1_min_c([[0], [1], [4], [5]], [0, 0, 1, 1], loss="log")
    0.25
    """
    X, y = check_X_y(X, y, accept_sparse="csr", dtype=np.float64, order="C")
    n = len(y)
    classes, codes, _, weights = weigh_labels(y, np.ones(n))
    X = Design.centred(normalise(X), weights, fit_intercept).X
    sums = sparse.csr_array((weights, (codes, np.arange(n)))) @ X
    sums = sums.toarray() if sparse.issparse(sums) else sums
    # What the model without coefficients predicts for each class, on a scale from 0 to 1.
    expected = np.full(len(classes), 1 / len(classes) if loss == "log" else 0.5)
    expected = np.bincount(codes) / n if fit_intercept else expected
    steepest = float(abs(sums - np.outer(expected, sums.sum(axis=0))).max())
    if steepest <= 1e-14 * abs(sums).max():
        raise ValueError(
            "Ill-posed l1_min_c calculation: no feature is correlated with the labels, so an L1 "
            "penalty leaves every coefficient 0 at any C."
        )
    return (1.0 if loss == "log" else 0.25) / steepest
