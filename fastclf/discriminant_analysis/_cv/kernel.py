"""Cross-validation of exact kernel discriminants from one kernel matrix.

Many small splits share its inverse too, through the hat matrix. A few large ones are cheaper to
factorise one by one: side by side in compiled code, or else with BLAS's threads.
"""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.splits import bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._core.threads.limits import limit_threads
from fastclf._linalg.blas import serial_blas
from fastclf.discriminant_analysis._base import class_scores, resolve_priors
from fastclf.discriminant_analysis._cv.held_out_scores import HeldOutScores, fixed_priors
from fastclf.discriminant_analysis._cv.loops.downdate import HatMatrix, downdate
from fastclf.discriminant_analysis._cv.loops.kernel_fits import KernelFits, fit_kernel
from fastclf.discriminant_analysis._kda.basis import Basis, CallableBasis, row_blocks
from fastclf.discriminant_analysis._kda.optimal_scoring import (
    Regression,
    exact_regression,
    factorise_kernel,
    find_directions,
    regress_exactly,
    right_sides,
)
from fastclf.discriminant_analysis._kda.packed_cholesky import PackedCholesky

MAX_CONDITION = 1e10  # Past it, rounding sets two solutions of the same system visibly apart.
_PYTHON_COST = 3e5  # Nanoseconds of overhead in a split that is not compiled.
_MOST_COMPILED = 2048  # Training rows. One thread factorises so many in a tenth of a second.
_BATCH_VALUES = 1 << 20


class KernelCandidate(Protocol):
    """The parameters that act once the kernel is fixed."""

    ridge: float
    priors: Any
    max_memory: int


_Fits = FitGroup[KernelCandidate]


def _scores(regression: Regression, counts: Array, candidate: KernelCandidate) -> Array:
    """Redo the discriminant step, for a regression whose `weights` are held-out rows' outputs."""
    projection, offsets = find_directions(regression, counts)
    priors = resolve_priors(candidate.priors, counts)
    return class_scores(projection.directions + offsets, projection.centroids, priors)


def _is_stable(system: PackedCholesky) -> bool:
    return bool(system.size * system.diagonal().max() ** 2 < MAX_CONDITION)


def _hat(system: PackedCholesky, indicators: Array, ridge: float) -> HatMatrix:
    """Regress on all the rows, and turn `system` into I - H."""
    residuals = regress_exactly(system, indicators, ridge).weights * ridge
    constant = system.solve(np.ones((system.size, 1)))
    system.invert()
    system.add_products(-1 / constant.sum(), constant)  # The intercept is not penalised.
    regression = frozen(residuals), frozen(indicators.T @ residuals), frozen(np.empty((0, 0)))
    bases, strides = (frozen(each, np.int64) for each in system.layout())
    return HatMatrix(*regression, frozen(system.entries), bases, strides, 0.0)


def _downdate_fold(
    hat: HatMatrix, indicators: Array, held: Array, candidate: KernelCandidate
) -> Array:
    """Score one large split as `downdate` scores a small one."""
    held, order = np.unique(held, return_inverse=True)
    # Only the lower triangle is meaningful, and only it is read.
    block = hat.entries.take(hat.bases[held] + np.outer(held, hat.strides[held]), mode="clip")
    factor = linalg.cho_factor(block.T, overwrite_a=True)
    errors = linalg.cho_solve(factor, hat.residuals[held])
    counts = indicators.sum(axis=0) - indicators[held].sum(axis=0)
    shares = counts / counts.sum()
    unexplained = hat.products - hat.residuals[held].T @ errors + np.outer(counts, shares)
    regression = Regression(indicators[held] - errors, -shares, unexplained)
    return _scores(regression, counts, candidate)[order]


def _by_hat(fits: _Fits, basis: Basis, indicators: Array, result: HeldOutScores) -> None:
    (candidate,), K = fits.candidates, indicators.shape[1]
    system = factorise_kernel(basis, fits.data.X, candidate.ridge)
    if system is None or not _is_stable(system):
        return
    hat, cost = _hat(system, indicators, candidate.ridge), result.downdate_cost(0)
    if cost < _PYTHON_COST:
        priors = fixed_priors(None, K), fixed_priors(candidate.priors, K)
        result.run(downdate, 0, priors, hat, cost)
    for split in np.flatnonzero(~result.done[0]).tolist():
        result.write(
            0, split, _downdate_fold(hat, indicators, fits.splits.held_out(split), candidate)
        )


def _kernel_matrix(basis: Basis, X: Matrix) -> Array:
    """Return a row of kernel values for each anchor."""
    if not isinstance(basis, CallableBasis):
        return basis.values(X)
    values = np.empty((basis.size, basis.size))
    for block in row_blocks(basis.size, basis.size, values.size // 8):  # Each is copied.
        values[:, block] = basis.values(X[block])
    return values


def _solve_splits(fits: _Fits, values: Array, sides: list[Array]) -> KernelFits:
    """Solve each split's system for its right sides, under every candidate's ridge."""
    sizes, ridges = fits.splits.train_sizes, frozen([each.ridge for each in fits.candidates])
    rows = np.concatenate([fits.used(split) for split in range(len(sizes))])
    starts = np.append(0, np.cumsum(sizes + fits.splits.sizes))
    solved = np.zeros((len(ridges), len(rows), sides[0].shape[1]))
    for start, own in zip(starts, sides, strict=False):
        solved[:, start : start + len(own)] = own
    rows, starts, sizes = (frozen(each, np.int64) for each in (rows, starts, sizes))
    pivots = np.empty((len(ridges), len(sizes)))
    job = KernelFits(frozen(values), ridges, rows, starts, sizes, solved, pivots)
    room = (fits.candidates[0].max_memory - values.nbytes) // (8 * sizes.max() ** 2)
    with limit_threads(max(1, int(room))):
        fit_kernel(pivots.size, job, cost=len(ridges) * float((sizes**3).sum()) / 100)
    return job


def _side_by_side(fits: _Fits, values: Array, indicators: Array, result: HeldOutScores) -> None:
    sizes = fits.splits.train_sizes
    per_row = len(fits.candidates) * (indicators.shape[1] + 1)
    for splits in bounded_ranges((sizes + fits.splits.sizes) * per_row, _BATCH_VALUES):
        labels = [indicators[fits.splits.train(split)] for split in splits]
        sides, counts = list(map(right_sides, labels)), [own.sum(axis=0) for own in labels]
        job = _solve_splits(fits.take(splits), values, sides)
        for c, s in np.argwhere(job.pivots < MAX_CONDITION / sizes[splits]).tolist():
            candidate, solved = fits.candidates[c], job.sides[c, job.starts[s] : job.starts[s + 1]]
            fit = exact_regression(sides[s], solved, counts[s], candidate.ridge)
            fit = fit._replace(weights=fit.weights[len(sides[s]) :])
            result.write(c, splits[s], _scores(fit, counts[s], candidate))


def _in_turn(fits: _Fits, values: Array, indicators: Array, result: HeldOutScores) -> None:
    for split in range(len(fits.splits)):
        train, held = fits.splits.train(split), fits.splits.held_out(split)
        own = CallableBasis(lambda rows, anchors: values[np.ix_(anchors, rows)].T, train)
        for c, candidate in enumerate(fits.candidates):
            system = factorise_kernel(own, train, candidate.ridge)
            if system is not None and _is_stable(system):
                fit = regress_exactly(system, indicators[train], candidate.ridge)
                fit = fit._replace(weights=own.combine(held, fit.weights))
                result.write(c, split, _scores(fit, indicators[train].sum(axis=0), candidate))
            del system  # Or two would be alive at once.


def _suits_hat(fits: _Fits) -> bool:
    """Say whether one inverse, at three times the cost of a factorisation, is the cheaper way."""
    n, sizes = fits.splits.n_rows, np.diff(fits.splits.starts)
    # Cholesky is cubic. The unit is one of all n rows: n^3 / 3 operations, about n^3 / 200 ns.
    # The hat matrix factorises each split's held-out rows, and a refit its training rows.
    by_hat, one_by_one = 3 + ((sizes / n) ** 3).sum(), ((1 - sizes / n) ** 3).sum()
    overhead = len(sizes) * _PYTHON_COST * 200 / n**3
    # A large block of I - H would not fit beside the triangle.
    room = 32 * int(sizes.max()) ** 2 + 4 * n**2 < fits.candidates[0].max_memory
    return fits.splits.trains is None and room and by_hat < one_by_one + overhead


def predict_splits(fits: _Fits, basis: Basis) -> Iterator[HeldOutPredictions]:
    """Predict for candidates that differ in `ridge` or `priors`. `basis` spans all the rows."""
    indicators = np.equal.outer(fits.data.targets, np.arange(len(fits.data.classes)))
    longest = max((len(train) for train in fits.splits.trains or ()), default=0)
    if _suits_hat(fits):
        for alone in (fits.for_candidates([c]) for c in range(len(fits.candidates))):
            _by_hat(alone, basis, indicators, result := HeldOutScores(alone))
            yield result.predictions(0)
    # The whole matrix, and a split's own beside it, take up to 8 bytes an entry each.
    elif 16 * max(basis.size, longest) ** 2 <= fits.candidates[0].max_memory:
        values, result = _kernel_matrix(basis, fits.data.X), HeldOutScores(fits)
        if fits.splits.train_sizes.max() > _MOST_COMPILED:
            _in_turn(fits, values, indicators, result)
        else:
            with serial_blas():
                _side_by_side(fits, values, indicators, result)
        yield from map(result.predictions, range(len(fits.candidates)))
