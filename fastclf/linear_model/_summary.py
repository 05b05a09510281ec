"""Wald tests of the coefficients of an unpenalised binary logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from fastclf._core.arrays import Array

_SINGULAR = 1e-12  # The least eigenvalue of a correlation matrix that is told from zero.


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The coefficients of a logistic regression, intercept first. It prints as a table.

    Attributes
    ----------
    names : ndarray of str
        ``"intercept"``, then the features' names, or ``x0``, ``x1`` and so on.
    coef : ndarray
        The maximum-likelihood estimates.
    std_error : ndarray
        Their standard errors, from the inverse of the Fisher information.
    """

    names: Array
    coef: Array
    std_error: Array

    @property
    def z(self) -> Array:
        """Each coefficient divided by its standard error."""
        return self.coef / self.std_error

    @property
    def p_value(self) -> Array:
        """The two-sided p-value of each `z`, under the normal distribution."""
        return 2 * special.ndtr(-abs(self.z))

    def __repr__(self) -> str:
        names = [name if name.isprintable() else repr(name) for name in self.names.tolist()]
        width = max(map(len, names))
        rows = zip(names, self.coef, self.std_error, self.z, self.p_value, strict=True)
        lines = [f"{'':{width}} {'coef':>11} {'std_error':>11} {'z':>8} {'p_value':>10}"]
        lines += [f"{n:{width}} {c:11.4g} {s:11.4g} {z:8.2f} {p:10.3g}" for n, c, s, z, p in rows]
        return "\n".join(lines)


def standard_errors(information: Array, origin: Array, intercept: bool) -> Array:
    """Return the standard errors of the coefficients and then the intercept, if there is one.

    `information` is the Hessian of the loss on the rows less `origin`. A coefficient that the data
    does not determine gets NaN.
    """
    information = information if intercept else information[:-1, :-1]
    scale = np.sqrt(information.diagonal())
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    null = values < _SINGULAR
    undetermined = (vectors[:, null] ** 2).sum(axis=1) > 1e-8
    root = vectors[:, ~null] / np.sqrt(values[~null]) / scale[:, None]
    if intercept:
        root[-1] -= origin @ root[:-1]
    return np.where(undetermined, np.nan, np.linalg.norm(root, axis=1))
