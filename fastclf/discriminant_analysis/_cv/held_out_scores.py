"""The scores that a shortcut collects for one candidate, and the predictions that they make."""

from typing import Any

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Method
from fastclf._linear.classifier import probabilities
from fastclf.discriminant_analysis._cv.loops.held_out import SplitBatch, pick_winners

_TASK_COST = 1e5
#: In a `SplitBatch`, each split's own class shares.
CLASS_SHARES = frozen(np.empty(0))


class HeldOutScores:
    """Each held-out row's score for each class, and which splits have theirs."""

    def __init__(self, fits: FitGroup[object]) -> None:
        self._fits, self.widest = fits, int(np.diff(fits.splits.starts).max())
        self.scores = np.zeros((len(fits.splits.test), len(fits.data.classes)))
        self.done = np.zeros(len(fits.splits), bool)

    def downdate_cost(self, depth: int) -> float:
        """Guess the nanoseconds of one downdate, if an entry of H takes `depth` products."""
        # The p x p block is gathered, factorised and solved for K columns. Then the K x K system is
        # formed, factorised and solved for p rows. The divisors allow for vectors.
        p, K = self.widest, self.scores.shape[1]
        return 100 + p**2 * (5 + depth / 16 + p / 24 + K / 2) + K**2 * (10 + K / 8 + p)

    def run(self, loop: Any, priors: tuple[Array, Array], model: Any, cost: float) -> None:
        """Run a compiled loop over the splits, each of which takes about `cost` nanoseconds."""
        codes, splits = self._fits.data.targets, self._fits.splits
        per_task = 1 + int(_TASK_COST / cost)
        rows = codes, frozen(np.bincount(codes)), splits.test, splits.starts
        batch = SplitBatch(*rows, self.widest, per_task, self.scores, self.done, *priors)
        loop(-(-len(splits) // per_task), batch, model, cost=cost * len(splits))

    def write(self, split: int, scores: Array) -> None:
        """Enter one split's scores."""
        starts = self._fits.splits.starts
        self.scores[starts[split] : starts[split + 1]] = scores
        self.done[split] = True

    def predictions(self, candidate: int, method: Method = "update") -> HeldOutPredictions:
        """Return the outputs that the group asks for. A split with a near tie is declined."""
        winners, outputs = np.empty(len(self.scores), np.intp), self._fits.outputs
        pick_winners(self.scores, self._fits.splits.starts, self.done, winners)
        found: dict[str, Array] = {"predict": winners}
        if outputs != {"predict"}:
            binary = self.scores.shape[1] == 2
            found["decision_function"] = np.diff(self.scores)[:, 0] if binary else self.scores
        if "predict_proba" in outputs:
            found["predict_proba"] = probabilities(found["decision_function"])
        wanted = {name: found[name] for name in outputs}
        return self._fits.predictions(candidate, wanted, ~self.done, method)
