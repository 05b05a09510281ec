"""The scores that the shortcuts collect, and the predictions that they make."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Method
from fastclf._linear.classifier import probabilities
from fastclf.discriminant_analysis._base import resolve_priors
from fastclf.discriminant_analysis._cv.loops.held_out import SplitBatch, pick_winners

Candidate = TypeVar("Candidate")

#: The nanoseconds of a task that repay allocating its scratch.
TASK_COST = 2e5
_BATCH_VALUES = 1 << 22


def batches(fits: FitGroup[Candidate]) -> Iterator[FitGroup[Candidate]]:
    """Cut a group so that its scores and its held-out rows take 32 MB, or are those of one fit."""
    K, C, sizes = len(fits.data.classes), len(fits.candidates), fits.splits.sizes
    for splits in bounded_ranges(
        sizes * (K * C + fits.data.X.shape[1] * (sizes == 1)), _BATCH_VALUES
    ):
        some, each = fits.take(splits), np.full(C, K * sizes[splits].sum())
        for candidates in bounded_ranges(each, _BATCH_VALUES):
            yield some.for_candidates(candidates.tolist())


def fixed_priors(priors: Any, n_classes: int) -> Array:
    """Return the checked priors, or NaN for each class if they are a split's own shares."""
    return (
        np.full(n_classes, np.nan) if priors is None else resolve_priors(priors, np.ones(n_classes))
    )


class HeldOutScores:
    """Each candidate's score for each held-out row and class, and which splits have theirs."""

    def __init__(self, fits: FitGroup[object]) -> None:
        self._fits, self.widest, C = fits, int(fits.splits.sizes.max()), len(fits.candidates)
        self.scores = np.zeros((C, len(fits.splits.test), len(fits.data.classes)))
        self.done = np.zeros((C, len(fits.splits)), bool)

    def downdate_cost(self, depth: int) -> float:
        """Guess the nanoseconds of one downdate, if an entry of H takes `depth` products."""
        # The p x p block is gathered, factorised and solved for K columns. Then the K x K system is
        # formed, factorised and solved for p rows. The divisors allow for vectors.
        p, K = self.widest, self.scores.shape[2]
        return 100 + p**2 * (5 + depth / 16 + p / 24 + K / 2) + K**2 * (10 + K / 8 + p)

    def run(self, loop: Any, c: int, priors: tuple[Array, Array], model: Any, cost: float) -> None:
        """Run a compiled loop over candidate c's splits, of about `cost` nanoseconds each."""
        codes, splits = self._fits.data.targets, self._fits.splits
        per_task = 1 + int(TASK_COST / cost)
        rows = codes, frozen(np.bincount(codes)), splits.test, splits.starts
        results = self.scores[c], self.done[c]
        batch = SplitBatch(*rows, self.widest, per_task, *results, *map(frozen, priors))
        loop(-(-len(splits) // per_task), batch, model, cost=cost * len(splits))

    def write(self, c: int, split: int, scores: Array) -> None:
        """Enter candidate c's scores for one split."""
        starts = self._fits.splits.starts
        self.scores[c, starts[split] : starts[split + 1]] = scores
        self.done[c, split] = True

    def predictions(self, c: int, method: Method = "update") -> HeldOutPredictions:
        """Return the outputs that the group asks for. A split with a near tie is declined."""
        scores, outputs = self.scores[c], self._fits.outputs
        winners = np.empty(len(scores), np.intp)
        pick_winners(scores, self._fits.splits.starts, self.done[c], winners)
        found: dict[str, Array] = {"predict": winners}
        with np.errstate(invalid="ignore"):  # A declined split's scores can be anything.
            if outputs != {"predict"}:
                binary = scores.shape[1] == 2
                found["decision_function"] = np.diff(scores)[:, 0] if binary else scores
            if "predict_proba" in outputs:
                found["predict_proba"] = probabilities(found["decision_function"])
        wanted = {name: found[name] for name in outputs}
        return self._fits.predictions(c, wanted, ~self.done[c], method)
