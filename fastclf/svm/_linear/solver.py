"""Solve the linear SVM, ``|w|^2 / 2 + C * sum(weight * loss(y * (w.x + b)))``, for each class.

The squared hinge is smooth enough for Newton's method. The hinge is solved as a sequence of rounded
hinges, by the method of multipliers, which ends at the exact minimum.

Two compiled methods get a fixed number of steps first, and the general one takes over from where
they stop. One is the same method, for small problems. The other is dual coordinate descent, which
is the fastest on wide, well-scaled data, and crawls on the rest. Where the general method
crawls too, an interior-point method takes over.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.threads.limits import thread_count
from fastclf._linear.newton.design import Design
from fastclf._linear.newton.driver import Solution, minimise
from fastclf._linear.newton.losses import rounded_hinge_loss
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.newton.smooth_steps import hessian_price
from fastclf._linear.reduction import Demand, Reduction, row_space, row_space_pays
from fastclf.svm._linear.coordinate_descent import PROGRESS, DualProblem, descend
from fastclf.svm._linear.intercept import centre_intercept
from fastclf.svm._linear.interior_point import interior_cost, solve_interior
from fastclf.svm._linear.multipliers import STEEPNESS, update_multipliers
from fastclf.svm._linear.small_newton import PrimalProblem, iterate

# The small method runs in one call, which Ctrl-C cannot break. A step makes two passes at 0.3 ns a
# value and factorises in 128**3 / 6 operations: under a millisecond, so a second for all steps.
# `benchmarks.svm.methods` times both compiled methods, on and off.
_SMALL_VALUES, _SMALL_SIDE, _SMALL_STEPS = 500_000, 128, 1000
_VALUES_PER_CALL = 3e7  # About 0.1 s of coordinate descent, which visits rows out of order.
# What the descent visits in the time that Newton's method spends in Python: squared hinge, hinge.
_PYTHON_VALUES, _FEWEST_PASSES = (1_000_000, 3_000_000), 15
_NEWTON_PASSES = 200  # About, on wide rows where the descent has failed.
_PYTHON_PASS = 100_000  # The values that the descent visits while Python drives one of those.
_VISIT_VALUES = 25  # What the visit of a row costs, beside its values.
_HINGE_FACTORS = 15  # Half of the Hessians that Newton's method factorises for the hinge.
_TINY_SIDE = 48  # So many factors of a smaller one cost less than starting the descent.
_GOOD_PASSES = 20  # About, where it succeeds.
_GROUP_VALUES = 1 << 18  # Classes share their calls from Python, up to this many values in all.
_FEW_ACTIVE = 0.35  # Of the rows: those whose multiplier is not 0.
# After so many passes, separable classes have fewer active rows than so many for each feature.
_SETTLING_PASSES, _ACTIVE_PER_FEATURE = 4, 3
_SMALL_SHARE = 0.2  # Of C, in the support vectors' mean alpha. Less calls for a finer tolerance.
_TALL = 8  # Rows for each feature.
_LEAST_GAP = 1e-12  # Of the objective. Rounding hides a smaller duality gap.
_RHO = 0.03  # Of the mean squared norm. More would shorten every step of the descent.


class _OverBudgetError(Exception):
    """Newton's method has had its time."""


class LinearSettings(NamedTuple):
    """The estimator's parameters."""

    C: float
    hinge: bool
    tol: float
    max_iter: int

    @property
    def penalty(self) -> Penalty:
        """The penalty that goes with a loss of weight 1."""
        return Penalty(1 / self.C)


def make_design(
    X: Matrix, weights: Array, intercept: bool, settings: LinearSettings, copies: int = 1
) -> Design:
    """Centre dense rows if coordinate descent is to run on them: it crawls otherwise."""
    design = Design.centred(X, weights, intercept, copies)
    if intercept and not sparse.issparse(X) and any(_dual_passes(design, settings)):
        del design
        return Design(
            X, weights, np.einsum("i,ij->j", weights / weights.sum(), X), intercept, copies
        )
    return design


def _is_small(design: Design) -> bool:
    return design.size.stored <= _SMALL_VALUES and design.side <= _SMALL_SIDE


def _dual_passes(design: Design, settings: LinearSettings) -> tuple[int, int]:
    """Return the passes that coordinate descent may take: in any case, and with few active rows.

    Each is about the cost of Newton's method, so a descent that fails about doubles the time.
    Estimates: Newton's method takes 60 passes for one smooth loss, and the hinge is about 8 such
    losses. With a small Hessian it takes far fewer, and the descent gets only the few milliseconds
    that Newton's would spend in Python, or the time of the hinge's many factors. But on separable
    classes it takes a step for every few support vectors, so where Hessians are not cheap a few
    sweeps look for that case.
    """
    (n, stored, _), hinge = design.size, settings.hinge
    one_pass = stored + _VISIT_VALUES * n
    if _is_small(design):
        most = _HINGE_FACTORS * design.side**3 // 24 // one_pass
        sure = most = most * (hinge and design.side > _TINY_SIDE and most >= 2 * _GOOD_PASSES)
    elif (price := hessian_price(design.size, (design.side, 1))) == math.inf:
        sure = most = max(500 if hinge else 60, _NEWTON_PASSES * _PYTHON_PASS // one_pass)
    else:
        sure, most = _PYTHON_VALUES[hinge] // stored, 1000 if hinge else 120
        if hinge:
            sure += int(_HINGE_FACTORS * price * min(1.0, design.side / n))
        else:
            sure = max(price > 0, min(sure, most) * (sure >= _FEWEST_PASSES))
        most = max(sure, most * (price > 0))
    return min(int(sure), settings.max_iter), min(int(most), settings.max_iter)


@np.errstate(over="ignore")  # Newton's method reports it.
def _dual_problem(
    design: Design, margins: Array, settings: LinearSettings
) -> tuple[DualProblem, float]:
    """Return the problem, and the violation at which to stop."""
    norms = design.quadratics(np.ones(design.side - 1), np.zeros(design.side - 1), 0.0)
    ridge, cap = (0.0, settings.C) if settings.hinge else (0.5 / settings.C, math.inf)
    rho = design.intercept * (_RHO * float(norms.mean()) or 1.0)
    # A smooth objective's relative error is about the squared violation times this stiffness.
    stiffness = max(1.0, settings.C * float(np.mean(norms * design.weights)))
    tol = settings.tol * (1 if settings.hinge else 100 / math.sqrt(stiffness))
    return DualProblem(design.rows, margins, frozen(norms + rho), rho, ridge, cap), tol


class _Attempt(NamedTuple):
    """Where a compiled method left some models, with a row for each."""

    theta: Array
    multipliers: Array  #: Each row's slope in the hinge.
    n_iter: Array  #: 0 unless it converged.


class _Descent:
    """Coordinate descent for some models side by side."""

    def __init__(self, design: Design, signed: Array, dual: DualProblem, tol: float) -> None:
        count, n = signed.shape
        self.alpha, self.theta = np.zeros((count, n)), np.zeros((count, design.side))
        self.progress, order = np.zeros(count, PROGRESS), np.tile(np.arange(n), (count, 1))
        self.progress["active"], self.progress["violation"] = n, math.inf
        self.progress["tol"], self._dual = tol, dual
        self._design, self._state = design, (signed, self.alpha, order, self.theta, self.progress)

    def run(self, passes: int) -> None:
        """Go on until each model is done, or has made the visits of so many passes in all."""
        (n, stored, _), done = self._design.size, self.progress["done"]
        per_call, arguments = math.ceil(_VALUES_PER_CALL * n / stored), self._state
        cost = len(done) * stored * 30  # Some dozens of passes, at about a nanosecond a value.
        for visits in range(0, passes * n, per_call):
            if done.all():
                break
            limit = min(visits + per_call, passes * n)
            descend(len(done), self._design.compiled, self._dual, *arguments, limit, cost=cost)

    def run_while_few(self, passes: int, most_active: float) -> Array:
        """Run, and then give up on the models with more active rows. Say which those are."""
        self.run(passes)
        many = np.count_nonzero(self.alpha, axis=1) > most_active
        given_up = (self.progress["done"] == 0) & many
        self.progress["done"] |= given_up
        return np.asarray(given_up)

    def refine_hinge(self, passes: int, solved: Array) -> None:
        """Go on if a violation, which costs C for each support vector, is large beside alpha."""
        caps = self._dual.cap * (abs(self._state[0]) * (self.alpha > 0)).sum(axis=1)
        shares = self.alpha.sum(axis=1) / np.where(caps > 0, caps, 1.0)
        if (coarse := solved & (shares > 0) & (shares < _SMALL_SHARE)).any():
            self.progress["tol"] = np.maximum(self.progress["tol"] * shares, 1e-12)
            self.progress["done"][coarse] = 0
            self.run(passes)


def _descend(
    design: Design, signed: Array, margins: Array, settings: LinearSettings, passes: tuple[int, int]
) -> _Attempt:
    """Run coordinate descent for the passes that `_dual_passes` allows."""
    descent = _Descent(design, signed, *_dual_problem(design, margins, settings))
    (sure, most), n, done = passes, len(design.rows), descent.progress["done"]
    given_up = descent.run_while_few(sure, _FEW_ACTIVE * n)
    # A rare class has few active rows too, though it is not separable.
    settled = min(most, _SETTLING_PASSES * (sure if settings.hinge else 1))
    given_up |= descent.run_while_few(settled, _ACTIVE_PER_FEATURE * design.side)
    descent.run(most)
    if sure == 1:  # So few sweeps leave a worse start than 0.
        descent.theta[given_up] = descent.alpha[given_up] = 0
    if settings.hinge:
        descent.refine_hinge(most, (done > 0) & ~given_up)
    n_iter = np.minimum(most, -(-descent.progress["visits"] // n)) * done * ~given_up
    return _Attempt(descent.theta, descent.alpha / abs(settings.C * signed), n_iter)


def _unstarted(design: Design, signed: Array) -> _Attempt:
    count = len(signed)
    return _Attempt(np.zeros((count, design.side)), np.zeros(signed.shape), np.zeros(count))


def _small_newton(
    design: Design, signed: Array, margins: Array, settings: LinearSettings
) -> _Attempt:
    count, (theta, shifts, n_iter) = len(signed), _unstarted(design, signed)
    limits = settings.tol, min(settings.max_iter, _SMALL_STEPS)
    primal = PrimalProblem(
        design.rows, margins, design.intercept, settings.hinge, 1 / settings.C, *limits
    )
    cost = count * design.size.stored * 20  # A Gram matrix, and some 20 steps of two passes.
    iterate(count, design.compiled, primal, signed, shifts, theta, n_iter, cost=cost)
    return _Attempt(theta, shifts, n_iter)


def _attempt(design: Design, signed: Array, margins: Array, settings: LinearSettings) -> _Attempt:
    """Run the compiled methods that suit the shape of the data."""
    if any(passes := _dual_passes(design, settings)):
        attempt = _descend(design, signed, margins, settings, passes)
    else:
        attempt = _unstarted(design, signed)
    if _is_small(design) and (left := attempt.n_iter == 0).any():
        found = _small_newton(design, frozen(signed[left]), margins, settings)
        for whole, part in zip(attempt, found, strict=True):
            whole[left] = part
    return attempt


def _scores(design: Design, theta: Array) -> Array:
    return design.quadratics(np.zeros(design.side - 1), theta[:-1, 0], theta[-1, 0])


def solve_hinge(
    design: Design,
    signed: Array,
    settings: LinearSettings,
    theta: Array,
    multipliers: Array,
    margins: Array | float = 1.0,
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Solution, Array]:
    """Run the method of multipliers, which it updates in place.

    A row's loss is ``max(0, margin - y f(x))``. Return the solution, and each row's slope there.
    """
    steepness, steps, labels = STEEPNESS, 0, np.sign(signed)
    while steps < settings.max_iter:
        shift = multipliers + steepness * (margins - 1)
        loss = rounded_hinge_loss(design, signed, shift, steepness, 1.0)
        limits = settings.tol**1.5, settings.max_iter - steps
        theta, taken, status = minimise(loss, settings.penalty, theta, *limits, progress=progress)
        steps += taken
        shortfall = margins - labels * _scores(design, theta)
        penalty = settings.penalty.at(theta)
        steepness = update_multipliers(
            multipliers, signed, shortfall, steepness, penalty, settings.tol
        )
        if not steepness:
            return Solution(theta, steps, status), multipliers
    return Solution(theta, steps, "max_iter"), multipliers


def _centre_intercepts(design: Design, signed: Array, margins: Array, thetas: Array) -> None:
    """Take the best intercepts. If the hinge is flat round one, take the middle, as `SVC` does."""
    arguments = design.compiled, design.rows, margins, frozen(signed), thetas
    centre_intercept(len(thetas), *arguments, cost=len(thetas) * design.pass_cost(len(margins), 1))


def _newton(
    design: Design,
    signed: Array,
    margins: Array,
    settings: LinearSettings,
    start: tuple[Array, Array],
    budget: float = math.inf,
) -> Solution:
    """Run Newton's method from some parameters and multipliers, for so many nanoseconds."""
    (theta, multipliers), design.spent = start, 0.0

    def watch(_: float) -> None:
        if design.spent > budget:
            raise _OverBudgetError

    if not np.isfinite(theta).all():
        theta, multipliers = np.zeros(theta.shape), np.zeros(len(signed))
    if settings.hinge:
        return solve_hinge(design, signed, settings, theta, multipliers, margins, watch)[0]
    loss = rounded_hinge_loss(design, signed, 2 * (margins - 1), 2.0, math.inf)
    return minimise(loss, settings.penalty, theta, settings.tol, settings.max_iter, progress=watch)


def _finish(
    design: Design,
    signed: Array,
    margins: Array,
    settings: LinearSettings,
    theta: Array,
    multipliers: Array,
) -> Solution:
    """Go on from where a compiled method stopped, until an interior point would have cost less."""
    budget = interior_cost(design) if design.side > _SMALL_SIDE else math.inf
    if settings.hinge:
        # On tall rows the two cost about the same, so a change would only waste the work so far.
        # On others Newton's method is seldom the quicker.
        budget *= 3 if len(signed) >= _TALL * design.side else 0.5
    with contextlib.suppress(_OverBudgetError):
        return _newton(design, signed, margins, settings, (theta, multipliers), budget)
    limits = max(settings.tol / 1000, _LEAST_GAP), settings.max_iter
    flat, slopes, n_iter = solve_interior(
        design, settings.C * signed, margins, settings.hinge, *limits
    )
    if n_iter:
        return Solution(flat[:, None], n_iter, "converged")
    return _newton(design, signed, margins, settings, (flat[:, None], slopes))


def _span_comes_first(design: Design) -> bool:
    """Say whether a descent that goes well would repay moving dense rows into their span.

    The span costs as in `row_space_pays`, and a pass of the descent a nanosecond a value.
    """
    n, d = design.X.shape
    cost = n * d * (n / 30 + 2) + n**3 / 30 + _PYTHON_VALUES[False]
    return not sparse.issparse(design.X) and cost < _GOOD_PASSES * design.size.rows * (d - n)


def _span_of_rows(design: Design, settings: LinearSettings) -> Reduction | None:
    """Return coordinates in the span of wide rows, if Newton's method is quicker in them.

    The models at hand have no say: how they are grouped depends on the number of threads.
    """
    if _is_small(design):
        return None
    places = np.flatnonzero(np.bincount(design.rows))
    stiffness = settings.C * float(design.weights.max())
    demand = Demand(1, _NEWTON_PASSES, design.intercept, stiffness, settings.tol)
    if len(places) < _SMALL_SIDE or row_space_pays(design.X, len(places), demand):
        return row_space(design.X, places, demand)
    return None


def _finish_all(
    design: Design, signed: Array, margins: Array, settings: LinearSettings, attempt: _Attempt
) -> Iterator[Solution]:
    for weights, flat, multipliers, n_iter in zip(signed, *attempt, strict=True):
        if n_iter and np.isfinite(flat).all():
            yield Solution(flat[:, None], int(n_iter), "converged")
        else:
            yield _finish(design, weights, margins, settings, flat[:, None], multipliers)


def _finish_left(
    design: Design,
    signed: Array,
    margins: Array,
    settings: LinearSettings,
    attempt: _Attempt,
    first: Reduction | None,
) -> Iterator[Solution]:
    """Solve the models that the first attempt has left, in the span of the rows if that pays.

    `first` is that span, if the first attempt is still to be made, and in it.
    """
    if (span := first or _span_of_rows(design, settings)) is None:
        yield from _finish_all(design, signed, margins, settings, attempt)
        return
    (n, rank), copies = span.X.shape, np.bincount(design.rows, minlength=design.X.shape[0])
    weights = np.zeros(n)
    weights[design.rows] = design.weights
    narrow = Design(span.X, weights, np.zeros(rank), design.intercept, copies.max())
    if _is_small(narrow):
        attempt = _attempt(narrow, signed, margins, settings)
    elif first and any(passes := _dual_passes(design, settings)):
        attempt = _descend(narrow, signed, margins, settings, passes)
    else:
        failed = ~np.isfinite(attempt.theta).all(axis=1)
        attempt.theta[failed] = attempt.multipliers[failed] = 0
        attempt = attempt._replace(theta=span.contract(attempt.theta[..., None])[..., 0])
    for solution in _finish_all(narrow, signed, margins, settings, attempt):
        yield solution._replace(theta=span.expand(solution.theta))


def solve_group(
    design: Design, signed: Array, margins: Array, settings: LinearSettings
) -> Iterator[Solution]:
    """Yield the solution for each row of `signed`. A loss is 0 while y f(x) >= margin."""
    span = _span_of_rows(design, settings) if _span_comes_first(design) else None
    attempt = _unstarted(design, signed) if span else _attempt(design, signed, margins, settings)
    left = (attempt.n_iter == 0) | ~np.isfinite(attempt.theta).all(axis=1)
    centred = settings.hinge and design.intercept
    unsolved = _Attempt(*(part[left] for part in attempt))
    late = _finish_left(design, frozen(signed[left]), margins, settings, unsolved, span)
    thetas = attempt.theta[~left]
    if centred:
        _centre_intercepts(design, signed[~left], margins, thetas)
    early = zip(thetas[..., None], attempt.n_iter[~left].astype(int).tolist(), strict=True)
    for k, is_left in enumerate(left.tolist()):
        solution = next(late) if is_left else Solution(*next(early), "converged")
        if centred and is_left:
            theta = solution.theta.T.copy()
            _centre_intercepts(design, signed[k : k + 1], margins, theta)
            solution = solution._replace(theta=theta.T)
        yield solution


def signed_weights(weights: Array, codes: Array, class_weights: Array, k: int) -> Array:
    """Return the weights for class `k` against the rest, which are negative.

    `weights` include `class_weights`. Among more than two classes those apply to class `k` alone.
    """
    rest = weights if len(class_weights) == 2 else weights / class_weights[codes]
    return np.where(codes == k, weights, -rest)


def solve(
    design: Design,
    codes: Array,
    class_weights: Array,
    models: Sequence[int],
    settings: LinearSettings,
) -> Iterator[Solution]:
    """Yield the solution for each of the classes `models` against the rest."""
    codes = design.select(codes)
    group = max(4, thread_count(), _GROUP_VALUES // (design.size.stored + design.side))
    for first in range(0, len(models), group):
        chosen = models[first : first + group]
        signed = [signed_weights(design.weights, codes, class_weights, k) for k in chosen]
        yield from solve_group(design, frozen(signed), frozen(np.ones(len(codes))), settings)
