"""McNemar's test of two classifiers on the same rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, chdtrc

from fastclf._core.arrays import Array
from fastclf.metrics._confusion_counts import read_hits
from fastclf.metrics._inputs import as_labels, check_lengths


class McNemarResult(NamedTuple):
    """A two-sided test that two classifiers are equally accurate.

    `only_a` and `only_b` count the rows that just that one labels right. `difference` is a's
    accuracy less b's. `statistic` is chi-squared, with one degree of freedom.
    """

    only_a: int
    only_b: int
    difference: float
    statistic: float
    p_value: float


def _leads(gains: Array, groups: ArrayLike | None) -> Array:
    """Return by how many rows a leads b, in each group where they differ."""
    if groups is not None:
        column = np.asarray(as_labels(groups, "groups"))
        check_lengths("groups", len(column), len(gains))
        gains = np.bincount(np.unique(column, return_inverse=True)[1], gains).astype(int)
    return gains[gains != 0]


def _share_as_extreme(leads: Array) -> float:
    """Of all ways to give each group's lead to a or b, the share as uneven as this one."""
    sizes, counts = np.unique(abs(leads), return_counts=True)
    smaller = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    if len(sizes) == 1:
        return min(1.0, 2 * float(bdtr(smaller // sizes[0], counts[0], 0.5)))
    # A sum of independent terms has the product of their Fourier transforms.
    angles = 2 * np.pi * np.fft.rfftfreq(length := int(sizes @ counts) + 1)
    transform = np.ones(len(angles), complex)
    for size, count in zip(sizes, counts, strict=True):
        transform *= ((1 + np.exp(-1j * size * angles)) / 2) ** count
    return float(np.clip(2 * np.fft.irfft(transform, length)[: smaller + 1].sum(), 0, 1))


def mcnemar(
    y_true: ArrayLike,
    y_pred_a: ArrayLike,
    y_pred_b: ArrayLike,
    *,
    exact: bool = True,
    correction: bool = True,
    groups: ArrayLike | None = None,
) -> McNemarResult:
    """Test whether two classifiers that labelled the same rows differ in accuracy.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels of rows that neither classifier was fitted on, in any number of classes.
    y_pred_a, y_pred_b : array-like of shape (n_samples,)
        Each classifier's labels.
    exact : bool, default=True
        Take the p-value from the binomial distribution, and not from chi-squared.
    correction : bool, default=True
        Apply the continuity correction to the statistic.
    groups : array-like of shape (n_samples,), optional
        Rows that belong together, such as one patient's. The test then swaps the two classifiers'
        labels for whole groups. Its exact p-value is right to about 1e-12.

    Returns
    -------
    McNemarResult
        Two classifiers that are right on the same rows get a `p_value` of 1.
    """
    a, b = (read_hits(y_true, y_pred, None)[0] for y_pred in (y_pred_a, y_pred_b))
    gains = a.astype(int) - b
    counts = int((gains > 0).sum()), int((gains < 0).sum())
    if not len(leads := _leads(gains, groups)):
        return McNemarResult(*counts, 0.0, 0.0, 1.0)
    statistic = max(0, abs(int(leads.sum())) - bool(correction)) ** 2 / int(leads @ leads)
    p_value = _share_as_extreme(leads) if exact else float(chdtrc(1, statistic))
    return McNemarResult(*counts, float(gains.mean()), statistic, p_value)
