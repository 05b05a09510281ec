"""Ways to minimise the quadratic model of a smooth objective, and the choice between them."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linear.newton.certificate import LeastCurvature
from fastclf._linear.newton.inverses import (
    JITTER,
    Map,
    add_ridge,
    by_blocks,
    by_diagonal,
    check_curvature,
    factorise,
)
from fastclf._linear.newton.losses import RowLoss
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


def lost_to_jitter(flattest: LeastCurvature, delta: Array) -> float:
    """Return the most that a step has left to gain because `JITTER` shortened it."""
    return flattest.gain(JITTER * flattest.diagonal * delta)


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
    # With no curved row, the intercept has no curvature either. Any will give a direction.
    penalised = slice(-1 if image[-1].any() or image.any() else None)
    image[penalised] += l2 * vector[penalised]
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


class Preconditioning:
    """The Hessian's diagonal at first, and its blocks each time `passes` cost as much as those.

    Between the two, and by the same rule, the diagonal is joined by the columns' common factors.
    """

    def __init__(self, loss: Loss, l2: float, shape: tuple[int, ...]) -> None:
        self._loss, self._l2 = loss, l2
        side, n_outputs = shape
        self._share = min(1.0, max(1000, 2 * side) / loss.size.rows)
        grams, factorising = n_outputs * self._share, n_outputs * side**3 / 2
        self._price = _in_passes(loss.size, n_outputs, grams, factorising)
        if n_outputs * side**2 > max(_MAX_FACTORISED**2, loss.size.stored):
            self._price = math.inf
        self.blocks: tuple[Map, LeastCurvature] | None = None
        self.passes = 0

    def blocks_are_due(self, passes_left: float = math.inf) -> bool:
        """Say whether to form the blocks anew. At best they halve the passes that are left."""
        return self._price <= min(self.passes, passes_left / 2 - _FEW_PASSES)

    def at(self, theta: Array, passes_left: float = math.inf) -> tuple[Map, LeastCurvature]:
        """Return the preconditioner for a point that was just evaluated."""
        if self.blocks_are_due(passes_left):
            self.blocks = None  # Free the old factors first.
            blocks = self._loss.blocks(theta, self._share)
            flattest = LeastCurvature(blocks.diagonal(axis1=1, axis2=2).T.copy(), self._l2)
            self.blocks, self.passes = (by_blocks(blocks, self._l2), flattest), 0
        if self.blocks:
            return self.blocks
        first, second = self._loss.moments(theta)
        units, loadings = np.empty(0), None
        if isinstance(self._loss, RowLoss):
            check_curvature(second)
            design, affordable = self._loss.design, min(self.passes + 1, passes_left / 2)
            units, price = design.units, design.loadings_price(theta.shape[1])
            loadings = design.loadings if price <= max(affordable, 1) else None
        inverse = by_diagonal(first, second, self._l2, units, loadings)
        return inverse, LeastCurvature(second, self._l2)


class ConjugateGradients:
    """Solve roughly, by products with the Hessian."""

    def __init__(self, loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> None:
        self._loss, self._l2 = loss, penalty.l2
        self._curvature = Preconditioning(loss, penalty.l2, shape)
        self._steps, self.max_products = 0, _MAX_PRODUCTS

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Return the step."""
        precondition, flattest = self._curvature.at(point.theta)
        multiply = functools.partial(_product, self._loss, self._l2, point.theta)
        forcing = max(_FORCING * 0.5 ** max(0, self._steps - _ROUGH_STEPS), 1e-5)
        maps = multiply, precondition, lambda left, _: flattest.gain(left)
        step, passes = _conjugate_gradients(point, target, *maps, forcing, self.max_products)
        self._curvature.passes += passes
        self._steps += 1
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


def hessian_price(size: Size, shape: tuple[int, ...]) -> float:
    """Return the passes that a Hessian costs: 0 if no other method could be faster, or infinity."""
    if not hessian_is_small(size, shape):
        return math.inf
    price = _hessian_cost(size, shape, sample_share(size, shape))
    return price if price > _FEW_PASSES and math.prod(shape) > _ALWAYS_FACTORISED else 0.0


def smooth_method(loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> StepMethod:
    """Choose by the cost of the Hessian. Where that is middling, the conditioning decides."""
    if (price := hessian_price(loss.size, shape)) == math.inf:
        return ConjugateGradients(loss, penalty, shape)
    if price and penalty.l2:
        return _ProductsFirst(loss, penalty, shape, price)
    return Cholesky(loss, penalty, shape)
