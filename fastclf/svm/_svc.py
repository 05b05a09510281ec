"""The support vector classifier."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.checks import Labels
from fastclf._core.internals.sklearn import Interval
from fastclf.svm._base_classifier import BaseSVC
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._smo.dual_problem import DualSolutions
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows


class SVC(BaseSVC):
    """Kernel support vector classifier, one against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of slack. ``inf`` asks for a hard margin, and `fit` raises a `ValueError` if the
        classes are not separable.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows and returns their kernel matrix.
    degree : int, default=3
        The power in the polynomial kernel, ``(gamma * x.z + coef0) ** degree``.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())``, with the sample weights; "auto" is
        ``1 / n_features``.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Set aside rows that have settled. It changes the time, not the optimum.
    probability : bool, default=False
        Enable `predict_proba`, at the cost of a 5-fold cross-validation in `fit`.
    tol : float, default=1e-3
        The largest KKT violation allowed, with all that float64's rounding could hide.
    cache_size : float, default=200
        The limit of the kernel cache, in MiB.
    class_weight : dict or "balanced", default=None
        A factor on `C` for each class. "balanced" gives all classes the same total weight.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most SMO steps for each pair of classes, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle a tied vote by the decision values, not in favour of the first class.
    random_state : int, RandomState or None, default=None
        Seeds the folds behind `probability`.
    max_time : float, default=None
        Stop after this many seconds, with a warning.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The labels that have weight, and their factors on `C`.
    support_ : ndarray of shape (n_SV,)
        The support vectors' positions among the training rows, class by class.
    support_vectors_ : {ndarray, CSR matrix} of shape (n_SV, n_features)
        Empty for a precomputed or callable kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors of each class.
    dual_coef_ : {ndarray, CSR matrix} of shape (n_classes - 1, n_SV)
        ``y * alpha``, laid out as in scikit-learn.
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
        Each pair's constant term, and its number of SMO steps.
    margin_ : ndarray of shape (n_pairs,)
        ``1 / |w|``, the distance from the boundary to either margin.
    dual_objective_ : ndarray of shape (n_pairs,)
        The minimum of ``alpha' Q alpha / 2 - sum(alpha)``, as LIBSVM prints it.
    kkt_violation_ : ndarray of shape (n_pairs,)
        The largest violation by any two rows, plus an allowance for rounding.
    converged_ : bool
        Whether every violation is within `tol`. `fit_status_` is 0 if so, and 1 if not.
    probA_, probB_ : ndarray of shape (n_pairs,)
        Platt's sigmoids; empty unless `probability` is set.

    Examples
    --------
    >>> from fastclf.svm import SVC
    >>> X, y = [[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1]
    >>> SVC(kernel="linear", C=float("inf")).fit(X, y).margin_.round(6)
    array([1.5])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSVC._parameter_constraints,
        "C": [Interval(Real, 0.0, None, closed="right")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.max_time = max_time

    @property
    def _dual_form(self) -> DualForm:
        return DualForm(float(self.C), margin=1.0)

    def _dual_problems(self, labels: Labels) -> tuple[OneVsOne, Array]:
        pairs = OneVsOne(class_rows(labels.codes, labels.weights, len(labels.classes)))
        return pairs, np.where(labels.weights > 0, labels.weights, 1.0) * self.C

    def _check_solutions(self, solutions: DualSolutions) -> None:
        """Refuse a hard margin that ran out of steps with rows still on the wrong side."""
        unlimited = self.max_iter == -1 and self.max_time is None
        if math.inf == self.C and unlimited and solutions.gaps.max() >= 2:
            raise ValueError(
                "No separating surface was found within the solver's step limit: the classes are "
                "not separable, or only by a margin too thin to find. Use a finite C."
            )

    def _explain_stop(self) -> tuple[str, str]:
        if math.inf == self.C:
            return "the margin is too thin to resolve", "Use a finite C."
        return super()._explain_stop()
