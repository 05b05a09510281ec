"""`max_time`: a deadline, and a forecast of whether a pass over the kernel will end before it."""

import math

from fastclf._core.compile import clock

_SAFETY = 1.2  # A pass may be this much slower than those that were timed.


class TimeBudget:
    """The time that is left. A pass's `cost` is in the nanoseconds of `KernelSpace.cost`."""

    def __init__(self, seconds: float | None) -> None:
        self.is_limited = seconds is not None and seconds < math.inf
        self._deadline = math.inf if seconds is None else clock.now() + seconds
        self._refused = False
        # The sums of a line through the origin, which long passes decide: short ones are overhead.
        self._products, self._squares = 0.0, 1.0

    @property
    def is_spent(self) -> bool:
        """Whether the deadline has passed, or has come too near for some work."""
        return self._refused or clock.now() >= self._deadline

    def record(self, cost: float, seconds: float) -> None:
        """Learn this machine's speed from one pass."""
        self._products += cost * seconds
        self._squares += cost * cost

    def is_ample_for(self, cost: float) -> bool:
        """Say whether a pass would end in time."""
        return bool(clock.now() + _SAFETY * cost * self._products / self._squares < self._deadline)

    def allows(self, cost: float) -> bool:
        """Say the same of a pass that is needed. After a refusal, the budget is spent."""
        fits = self.is_ample_for(cost)
        self._refused |= not fits
        return fits
