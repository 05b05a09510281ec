"""What the driver needs to know of a problem."""

from typing import NamedTuple, Protocol

from fastclf._core.arrays import Array

#: While the classes are separated, the log loss falls exponentially, and a step by a parabola only
#: halves it. So after a step that leaves under `PLUNGE` of the objective, the next is stretched.
PLUNGE, STRETCH = 0.6, 3.0


class Size(NamedTuple):
    """The figures that decide between methods. Those of several chunks add up."""

    rows: int
    stored: int  #: Values that the rows store.
    products: float  #: Multiplications in X'X, counting a scattered one as several.


class Loss(Protocol):
    """A convex sum over rows. Several columns of `theta` mean a softmax.

    Every method returns new arrays, and is a sum over the rows that depends on its arguments
    alone. So the sum of the losses of several chunks is a loss too. Curvature is always asked for
    at a point that was just evaluated, so it pays to remember the last one.
    """

    size: Size

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """Return the loss and its gradient."""

    def product(self, theta: Array, vector: Array) -> Array:
        """Multiply the Hessian by a vector of the shape of `theta`."""

    def hessian(self, theta: Array, share: float) -> Array:
        """Return the Hessian of the flattened `theta`, estimated from a share of the rows."""

    def blocks(self, theta: Array, share: float) -> Array:
        """Return the Hessian of each column of `theta` alone, likewise."""

    def moments(self, theta: Array) -> Array:
        """Return the last row of each of those blocks, and its diagonal, each shaped as `theta`."""


class Penalty(NamedTuple):
    """``l2 / 2 * |w|^2 + l1 * |w|_1``, on all but the intercepts."""

    l2: float
    l1: float = 0.0

    def at(self, theta: Array) -> float:
        """Return the penalty's value."""
        w = theta[:-1].ravel()
        return 0.5 * float(self.l2 * w @ w) + (self.l1 and self.l1 * float(abs(w).sum()))


class Iterate(NamedTuple):
    """A point, the whole objective there, and the gradient of all but its L1 term."""

    theta: Array
    value: float
    gradient: Array


class StepTarget(NamedTuple):
    """What the last step must meet, in units of the objective."""

    gain: float  #: A step that promises less may be the last.
    missed: float  #: The most that such a step may leave to gain.


class NewtonStep(NamedTuple):
    """The minimum of the quadratic model, relative to the current point."""

    delta: Array
    bend: float  #: The model's second derivative along `delta`.
    solved: bool = True  #: False if it may be too short: damped, or not solved to the end.


class StepMethod(Protocol):
    """A way to find steps."""

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Minimise the quadratic model at a point that was just evaluated."""

    def sharpen(self) -> bool:
        """Take more care from now on, and say whether that was possible."""
