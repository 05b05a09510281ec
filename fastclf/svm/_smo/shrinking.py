"""Brings shrunk variables up to date, each from the last checkpoint at which it was active.

Most support vectors reach their bounds early and stay there. A variable that is shrunk after that
has already seen them, and catches up only on the rest.
"""

from collections.abc import Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._smo.dual_problem import SHRUNK, DualBatch, IndexLists, SmoState

# A checkpoint is due when the passes have cost so much more than at the last one, and at least so
# many nanoseconds a variable: some ten times what the checkpoint and its own pass take in Python.
_GROWTH, _LEAST_WORK = 1.2, 400.0


class Checkpoints:
    """Starts from a batch whose variables are all active."""

    def __init__(self, batch: DualBatch, state: SmoState) -> None:
        self._batch, self._state = batch, state
        self._beta, self._residual = batch.beta.copy(), batch.residual.copy()
        self._last_seen = np.zeros(len(batch.beta), np.int32)
        #: For each checkpoint after the first, what changed since the one before, and from what.
        self._changes: list[tuple[Array, Array]] = []
        self._work = self._work_at_last = 0.0

    def after_pass(self, cost: float) -> None:
        """Take a checkpoint if one is due. The active residuals must be up to date."""
        batch, last = self._batch, self._work_at_last
        self._work += cost
        if self._work < max(_GROWTH * last, last + _LEAST_WORK * len(batch.beta)):
            return
        changed, active = (batch.beta != self._beta).nonzero()[0], self._state.marks != SHRUNK
        self._changes.append((changed, self._beta[changed]))
        self._beta[changed], self._work_at_last = batch.beta[changed], self._work
        np.copyto(self._residual, batch.residual, where=active)
        self._last_seen += active

    def rewind(self) -> None:
        """Give each shrunk variable the residual that it had at its checkpoint."""
        np.copyto(self._batch.residual, self._residual, where=self._state.marks == SHRUNK)

    def missed(self) -> Iterator[tuple[Array, IndexLists]]:
        """Yield the steps since each checkpoint, with the shrunk variables that go back to it."""
        batch, beta = self._batch, self._beta.copy()
        seen = np.where(self._state.marks == SHRUNK, self._last_seen, -1)
        for number in range(len(self._changes), -1, -1):
            if (behind := seen == number).any():
                yield batch.beta - beta, batch.lists(behind)
            if number:
                changed, before = self._changes[number - 1]
                beta[changed] = before
