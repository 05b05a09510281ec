"""Ways to minimise the quadratic model of a smooth objective, and the choice between them."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from fastclf._core.arrays import Array
from fastclf._linear.newton.certificate import LeastCurvature
from fastclf._linear.newton.problem import (
    Iterate,
    Loss,
    NewtonStep,
    Penalty,
    Size,
    StepMethod,
    StepTarget,
)

_ALWAYS_FACTORISED = 128  # Parameters. Factorising so few costs less than a few calls from Python.
_MAX_FACTORISED = 2048  # A Hessian of 32 MB, whose factor takes 2048**3 / 6 products, or 0.1 s.
_ROWS_PER_FEATURE = 48  # A sample of so many gives a step that is off by 1 / sqrt(48), or 15%.
# An estimate of what conjugate gradients take for one step on ill-conditioned data. They take fewer
# on the rest: `benchmarks.linear_model.methods` times the methods of this module, on and off.
_MAX_PASSES = 40
_FEW_PASSES = 5  # What they take on the best-conditioned data.
_MAX_PRODUCTS = 500  # In one step. The driver goes on from a step that is not solved.
_FORCING = 0.2  # The residual of a rough step, as a fraction of the gradient.
_ROUGH_STEPS = 25  # A fit that takes more is zigzagging, so from then on that fraction shrinks.
_DAMPING = 0.05  # Of the first Hessian, for a gain as large as the first objective.
_NEAR = 2e-3  # The relative gain under which steps are no longer damped.
_TINY = 1e-280  # A diagonal entry under this counts as 0: its JITTER would be near underflow.
#: The share of its diagonal that is added to a Hessian, which may be singular, to factorise it.
JITTER = 1e-13

Map = Callable[[Array], Array]


def check_curvature(diagonal: Array) -> None:
    """Refuse a Hessian whose diagonal is past the range of float64."""
    if not math.isfinite(diagonal.sum()):
        raise ValueError("The squares of X, or of the weights, overflow float64. Scale them down.")


def factorise(hessian: Array) -> Map:
    """Return the function that solves a positive semidefinite system, which may be singular.

    The damping is relative to the diagonal, so the units of the features do not matter.
    """
    check_curvature(diagonal := hessian.diagonal())
    damping = np.where(diagonal > _TINY, JITTER * diagonal, 1.0)
    while True:
        damped = hessian.copy()
        damped.ravel()[:: len(damped) + 1] += damping
        factor, failed = lapack.dpotrf(damped.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return lambda b: blas.dtrsv(factor, blas.dtrsv(factor, b, lower=1), lower=1, trans=1)
        damping *= 100


def lost_to_jitter(flattest: LeastCurvature, delta: Array) -> float:
    """Return the most that a step has left to gain because `JITTER` shortened it."""
    return flattest.gain(JITTER * flattest.diagonal * delta)


def add_ridge(hessian: Array, l2: float, n_outputs: int) -> Array:
    """Add the L2 penalty to a Hessian's diagonal, in place."""
    side = len(hessian)
    hessian.flat[: (side - n_outputs) * side : side + 1] += l2
    return hessian


def sample_share(size: Size, shape: tuple[int, ...]) -> float:
    """Return the share of the rows from which to estimate a Hessian at first."""
    side, n_outputs = shape
    # Each pair of classes draws its own rows, and a class is in many pairs.
    share = max(2000, _ROWS_PER_FEATURE * side) / size.rows / math.sqrt(max(1, n_outputs / 2))
    return share if share < 0.5 else 1.0


def _in_passes(size: Size, n_outputs: int, grams: float, factorising: float = 0.0) -> float:
    """Return the cost of some Gram matrices and further multiplications, in passes over X.

    At 25 products a nanosecond (see `Design.grams`), a value that is read and used twice costs
    about 12, and the Python round a pass, 40 microseconds, costs 1e6. A Cholesky factor of side p
    counts as ``p**3 / 2``: a third of that many products, at a third of the speed.
    """
    one_pass = 12 * size.stored * (1 if n_outputs == 1 else 2) + 1e6
    return (grams * size.products + factorising) / one_pass


def _hessian_cost(size: Size, shape: tuple[int, ...], share: float) -> float:
    pairs = max(1, math.comb(shape[1], 2))
    return _in_passes(size, shape[1], pairs * share, math.prod(shape) ** 3 / 2)


def hessian_is_small(size: Size, shape: tuple[int, ...]) -> bool:
    """Say whether to form the Hessian, as against only multiplying by it."""
    if not _ALWAYS_FACTORISED < (count := math.prod(shape)) <= _MAX_FACTORISED:
        return count <= _ALWAYS_FACTORISED
    return _hessian_cost(size, shape, sample_share(size, shape)) <= _MAX_PASSES


def _product(loss: Loss, l2: float, theta: Array, vector: Array) -> Array:
    image = loss.product(theta, vector)
    image[:-1] += l2 * vector[:-1]
    return image


def _conjugate_gradients(
    point: Iterate,
    target: StepTarget,
    multiply: Map,
    precondition: Map,
    missed: Callable[[Array, Array], float],
    forcing: float = _FORCING,
    most: int = _MAX_PRODUCTS,
) -> tuple[NewtonStep, int]:
    """Return a step whose residual is a fraction of the gradient, and the passes that it took.

    A step that could be the last goes on until `missed`, which takes the residual before and after
    preconditioning, shows that little is left to gain.
    """
    delta, residual = np.zeros(point.theta.shape), -point.gradient
    direction = precondition(residual)
    size = initial = float(np.vdot(residual, direction))
    gain, smoothed, solved = 0.0, direction.copy(), False
    for count in range(1, most + 1):
        image = multiply(direction)
        if not (bend := float(np.vdot(direction, image))) > 0:
            delta = direction if count == 1 else delta
            solved = missed(residual, smoothed) <= target.missed
            break
        delta += size / bend * direction
        residual -= size / bend * image
        gain += size / bend * size
        smoothed = precondition(residual)
        size, previous = float(np.vdot(residual, smoothed)), size
        rough = size <= forcing**2 * initial
        if solved := rough and (gain > target.gain or missed(residual, smoothed) <= target.missed):
            break
        direction *= size / previous
        direction += smoothed
    return NewtonStep(delta, -float(np.vdot(delta, point.gradient)), solved), count


class Cholesky:
    """Factorise the Hessian of a sample of the rows.

    Far from the minimum, rows that are confidently wrong have a slope but no curvature, and the
    step is wild. So a multiple of the first Hessian is added, which fades with the promised gain.
    """

    def __init__(self, loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> None:
        self._loss, self._l2, self._shape = loss, penalty.l2, shape
        self._share, self._refining = sample_share(loss.size, shape), False
        self._first: Array | None = None
        self._gain = 0.0

    def _hessian(self, point: Iterate, target: StepTarget) -> Array:
        """Take all the rows where a sample may miss a rare feature, and no penalty stands in."""
        if not self._l2 and 0 < self._gain <= target.gain:
            self._share = 1.0
        hessian = self._loss.hessian(point.theta, self._share)
        if self._share < 1 and not self._l2 and point.gradient.flat[hessian.diagonal() == 0].any():
            self._share = 1.0
            return self._loss.hessian(point.theta, 1.0)
        return hessian

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Return Newton's step."""
        hessian = self._hessian(point, target)
        if self._first is None:
            self._first = hessian * (_DAMPING / (point.value or 1.0))
        damped = self._gain > _NEAR * point.value
        damping = damped * min(self._gain, point.value) * self._first
        solve = factorise(add_ridge(hessian + damping, self._l2, self._shape[1]))
        flattest = LeastCurvature(hessian.diagonal().reshape(self._shape), self._l2)
        delta = -solve(point.gradient.ravel()).reshape(self._shape)
        step = NewtonStep(delta, -float(np.vdot(delta, point.gradient)))
        hidden = not damped and lost_to_jitter(flattest, delta) > max(target.missed, step.bend)
        if hidden or self._refining:
            step = self._refine(point, target, solve, damping, flattest)
        self._gain = step.bend
        return step._replace(solved=False) if damped else step

    def _refine(
        self,
        point: Iterate,
        target: StepTarget,
        solve: Map,
        damping: Array,
        flattest: LeastCurvature,
    ) -> NewtonStep:
        """Use the factor only to precondition products with all the rows, which square nothing."""

        def multiply(vector: Array) -> Array:
            damped = (damping @ vector.ravel()).reshape(self._shape)
            return damped + _product(self._loss, self._l2, point.theta, vector)

        step, passes = _conjugate_gradients(
            point,
            target,
            multiply,
            lambda vector: solve(vector.ravel()).reshape(self._shape),
            lambda _, smoothed: lost_to_jitter(flattest, smoothed),
        )
        if passes > 2 + 3 * _hessian_cost(self._loss.size, self._shape, self._share):
            self._share = min(1.0, 3 * self._share)
        return step

    def sharpen(self) -> bool:
        """Trust the factor less from now on, and say whether that changes anything."""
        if self._refining or (self._share == 1 and not self._l2):
            return False
        # With all the rows in the factor, what is left to correct is its jitter.
        if self._share == 1 or _hessian_cost(self._loss.size, self._shape, 1.0) > 6:
            self._refining = True  # A few products correct a step for less than all the rows cost.
        else:
            self._share = min(1.0, 4 * self._share)
        return True


def _by_blocks(blocks: Array, l2: float) -> Map:
    """Invert each output's own Hessian."""
    solvers = [factorise(add_ridge(block, l2, 1)) for block in blocks]
    return lambda vector: np.column_stack([solve(vector[:, k]) for k, solve in enumerate(solvers)])


def _by_diagonal(first: Array, second: Array, l2: float) -> Map:
    """Invert the Hessian's diagonal, in coordinates where the columns are centred."""
    check_curvature(second)
    mean = first / np.where(first[-1] > 0, first[-1], 1.0)
    mean[-1] = 0
    diagonal = np.maximum(second - mean * first, 1e-10 * second)
    diagonal[:-1] += l2
    inverse = 1 / np.where(diagonal > _TINY, diagonal, 1.0)

    def solve(vector: Array) -> Array:
        solution = (vector - mean * vector[-1]) * inverse
        solution[-1] -= np.einsum("jk,jk->k", mean, solution)
        return solution

    return solve


class ConjugateGradients:
    """Solve roughly, by products with the Hessian."""

    def __init__(self, loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> None:
        self._loss, self._l2 = loss, penalty.l2
        side, n_outputs = shape
        self._share = min(1.0, max(1000, 2 * side) / loss.size.rows)
        grams, factorising = n_outputs * self._share, n_outputs * side**3 / 2
        self._price = _in_passes(loss.size, n_outputs, grams, factorising)
        if n_outputs * side**2 > max(_MAX_FACTORISED**2, loss.size.stored):
            self._price = math.inf
        self._blocks: tuple[Map, LeastCurvature] | None = None
        self._passes, self._steps, self.max_products = 0, 0, _MAX_PRODUCTS

    def _preconditioner(self, theta: Array) -> tuple[Map, LeastCurvature]:
        """Factorise the blocks anew once passes have cost as much as that."""
        if self._passes >= self._price:
            self._blocks = None  # Free the old factors first.
            blocks = self._loss.blocks(theta, self._share)
            flattest = LeastCurvature(blocks.diagonal(axis1=1, axis2=2).T.copy(), self._l2)
            self._blocks, self._passes = (_by_blocks(blocks, self._l2), flattest), 0
        if self._blocks:
            return self._blocks
        first, second = self._loss.moments(theta)
        return _by_diagonal(first, second, self._l2), LeastCurvature(second, self._l2)

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Return the step."""
        precondition, flattest = self._preconditioner(point.theta)
        multiply = functools.partial(_product, self._loss, self._l2, point.theta)
        forcing = max(_FORCING * 0.5 ** max(0, self._steps - _ROUGH_STEPS), 1e-5)
        maps = multiply, precondition, lambda left, _: flattest.gain(left)
        step, passes = _conjugate_gradients(point, target, *maps, forcing, self.max_products)
        self._passes, self._steps = self._passes + passes, self._steps + 1
        return step

    def sharpen(self) -> bool:
        """Say that the Hessian is exact already."""
        return False


class _ProductsFirst:
    """Use conjugate gradients until one step would cost as much as the Hessian, and then that."""

    def __init__(self, loss: Loss, penalty: Penalty, shape: tuple[int, ...], price: float) -> None:
        products = ConjugateGradients(loss, penalty, shape)
        self._exact = Cholesky(loss, penalty, shape)
        products.max_products = math.ceil(price)
        self._method: StepMethod = products

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        step = self._method.step(point, target)
        if not step.solved:
            self._method = self._exact
        return step

    def sharpen(self) -> bool:
        return self._method.sharpen()


def smooth_method(loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> StepMethod:
    """Choose by the cost of the Hessian. Where that is middling, the conditioning decides."""
    if not hessian_is_small(loss.size, shape):
        return ConjugateGradients(loss, penalty, shape)
    price = _hessian_cost(loss.size, shape, sample_share(loss.size, shape))
    if penalty.l2 and price > _FEW_PASSES and math.prod(shape) > _ALWAYS_FACTORISED:
        return _ProductsFirst(loss, penalty, shape, price)
    return Cholesky(loss, penalty, shape)
