"""Kernel SVMs that weigh rows, and draw the folds for probabilities, as scikit-learn's do."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from fastclf import svm
from fastclf._core.arrays import Array, frozen
from fastclf._core.checks import Labels, weigh_labels
from fastclf._interop.counterparts.base import MAX_SEED, refuse
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._base import BaseKernelSVM
from fastclf.svm._base_classifier import BaseSVC
from fastclf.svm._smo.one_vs_one import PLATT_FOLDS, PairFolds


def _random_words(seed: int, at_once: int) -> Iterator[int]:
    """Yield the 32-bit outputs of C++'s `mt19937`."""
    random = np.random.RandomState(seed)
    while True:
        yield from random.randint(2**32, size=at_once, dtype=np.uint32).tolist()


def _libsvm_folds(seed: int, n: int) -> Array:
    """Give each of a pair's rows its fold. LIBSVM seeds its generator anew for every pair."""
    words, order = _random_words(seed, n), list(range(n))
    for i in range(n):
        # Lemire's method: the high half of a product, unless the low half shows a bias.
        while (product := next(words) * (n - i)) % 2**32 < 2**32 % (n - i):
            pass
        j = i + (product >> 32)
        order[i], order[j] = order[j], order[i]
    folds, ends = np.empty(n, np.intp), np.arange(PLATT_FOLDS + 1) * n // PLATT_FOLDS
    folds[order] = np.arange(PLATT_FOLDS).repeat(np.diff(ends))
    return folds


class _Unweighted(BaseKernelSVM):
    """A statistic counts every row once."""

    _weighs_statistics = False

    def _make_space(self, X: Any, weights: Array, present: Array) -> KernelSpace:
        return super()._make_space(X, frozen(np.ones(len(weights))), present)


def _pair_folds(draw: Callable[[int], Array], counts: Array, first: int, second: int) -> Array:
    folds, n_first = draw(int(counts[first] + counts[second])), counts[first]
    lost = not (np.ptp(folds[:n_first]) and np.ptp(folds[n_first:]))
    refuse(lost, "a fold for the probabilities holds out a whole class")
    return folds


class _LibsvmFolds(BaseSVC):
    def _platt_folds(self, counts: Array) -> list[PairFolds]:
        # From a copy, since the patch draws these seeds after the fits. Only None is not cloned.
        random = copy.deepcopy(check_random_state(self.random_state))
        seeds = random.randint(MAX_SEED, size=len(counts) if self.random_state is None else 1)
        draws = [functools.cache(functools.partial(_libsvm_folds, seed)) for seed in seeds]
        return [functools.partial(_pair_folds, *fit) for fit in zip(itertools.cycle(draws), counts)]


class SVC(_Unweighted, _LibsvmFolds, svm.SVC):
    def _weigh_labels(self, y: Array, weights: Array) -> Labels:
        if self.class_weight != "balanced":
            return super()._weigh_labels(y, weights)
        factors = compute_class_weight("balanced", classes=(classes := np.unique(y)), y=y)
        return weigh_labels(y, weights, dict(zip(classes, factors, strict=True)))


class NuSVC(_Unweighted, _LibsvmFolds, svm.NuSVC): ...


class SVR(_Unweighted, svm.SVR): ...


class NuSVR(_Unweighted, svm.NuSVR): ...


class OneClassSVM(_Unweighted, svm.OneClassSVM): ...
