"""The support vector classifier whose parameter is a share of the rows."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.checks import Labels, weigh_labels
from fastclf.svm._base import NU
from fastclf.svm._base_classifier import BaseSVC
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._smo.dual_problem import ROUNDING
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows


def _refuse_infeasible(nu: float, labels: Labels) -> None:
    """Each class of a pair must supply support vectors of half the weight that `nu` asks for."""
    masses = np.bincount(labels.codes, labels.weights)
    least, most = masses.argmin(), masses.argmax()
    if nu > (limit := 2 * masses[least] / (masses[least] + masses[most])) * (1 + ROUNDING):
        small, large = labels.classes[[least, most]].tolist()
        raise ValueError(
            f"The specified nu is infeasible: nu={nu}, but class {small!r} has a weight of only "
            f"{masses[least]:g} beside the {masses[most]:g} of class {large!r}. Keep nu under "
            f"{limit:.6g}, or balance the classes with sample_weight."
        )


class NuSVC(BaseSVC):
    """Kernel support vector classifier, with `nu` in place of `C`.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of the weight falls short of the margin, and at
        least this share is in support vectors. It cannot exceed twice the smaller class's share.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size
        As for `SVC`.
    class_weight : dict or "balanced", default=None
        Has no effect, as in scikit-learn, and `fit` warns if it is set. Use `sample_weight`.
    verbose, max_iter, decision_function_shape, break_ties, random_state, max_time
        As for `SVC`.

    Attributes
    ----------
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As for `SVC`. Each pair is scaled so that its decision value is 1 on the margin.
    class_weight_ : ndarray of shape (n_classes,)
        Ones.
    dual_objective_ : ndarray of shape (n_pairs,)
        ``|w|^2 / 2`` on that scale, as LIBSVM prints it.
    margin_, kkt_violation_, converged_, probA_, probB_
        As for `SVC`.

    Examples
    --------
    >>> from fastclf.svm import NuSVC
    >>> X, y = [[0], [1], [2], [6], [7], [8]], [0, 0, 0, 1, 1, 1]
    >>> NuSVC(nu=0.5, kernel="linear").fit(X, y).support_.tolist()
    [1, 2, 3, 4]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSVC._parameter_constraints,
        "nu": NU,
    }

    _advice = "Scale the features, for example with StandardScaler, or raise nu."

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        self.nu = nu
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

    def _weigh_labels(self, y: Array, weights: Array) -> Labels:
        if self.class_weight is not None:
            warnings.warn(
                "NuSVC ignores class_weight, as in scikit-learn. Pass sample_weight to fit.",
                UserWarning,
                stacklevel=3,
            )
        return weigh_labels(y, weights)

    @property
    def _dual_form(self) -> DualForm:
        return DualForm(nu=float(self.nu), two_sided=True, unit_margin=True)

    def _dual_problems(self, labels: Labels) -> tuple[OneVsOne, Array]:
        _refuse_infeasible(self.nu, labels)
        groups, weights = (
            class_rows(labels.codes, labels.weights, len(labels.classes)),
            labels.weights,
        )
        return OneVsOne(groups, float(self.nu)), weights / weights[weights > 0].mean()

    def _explain_stop(self) -> tuple[str, str]:
        if self.kkt_violation_.max() < 1e-6:
            return super()._explain_stop()
        cause = f"nu={self.nu} leaves no margin between some classes, or one too thin to resolve"
        if self.kernel == "sigmoid":
            cause += ", as is common with the sigmoid kernel"
        return cause, f"{self._advice} It should be over twice the rate of errors."
