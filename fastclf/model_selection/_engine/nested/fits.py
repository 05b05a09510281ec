"""The fits within a batch of outer splits."""

import dataclasses
from collections.abc import Callable, Sequence

from fastclf._core.arrays import frozen
from fastclf._core.protocols.splits import Splits
from fastclf.model_selection._engine.candidates import Candidate
from fastclf.model_selection._engine.cv_splits import ListedSplits
from fastclf.model_selection._engine.groups import Advance
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.results import Reduction, SplitResults

#: `run.run_fits`, which calls this package, and is called back for each list.
RunFits = Callable[..., list[SplitResults]]


@dataclasses.dataclass(frozen=True)
class NestedFits:
    inputs: ValidationInputs
    outer: Splits
    run_fits: RunFits
    n_jobs: int | None
    advance: Advance  #: It counts outer splits.

    def with_metadata(self, metadata: Metadata) -> "NestedFits":
        """Pass on the arguments of `fit` as the meta-estimator shares them out."""
        return dataclasses.replace(self, inputs=self.inputs.with_metadata(metadata))

    def training_inputs(self, position: int) -> ValidationInputs:
        """Return one outer split's training rows, for the inner splitter."""
        rows = self.outer.train(position)
        return self.inputs.subset(rows, self.outer.target_rows(position, rows))

    def within(self, position: int, inner: Splits) -> Splits:
        """Renumber the splits of one outer split's training rows as rows of the whole table."""
        outer, rows = self.outer, self.outer.train(position)
        trains = [frozen(rows[inner.train(s)], rows.dtype) for s in range(len(inner))]
        permutations = outer.permutations and [outer.permutations[position]] * len(inner)
        return Splits(outer.n_rows, rows[inner.test], inner.starts, trains, permutations)

    def run(
        self, reduction: Reduction, candidates: Sequence[Candidate], splits: Splits, worth: float
    ) -> list[SplitResults]:
        """Run a list of fits, which moves the progress bar by `worth`. Candidates count from 0."""
        numbered = [dataclasses.replace(c, number=number) for number, c in enumerate(candidates)]
        each = worth / (len(candidates) * len(splits))
        return self.run_fits(
            self.inputs,
            reduction,
            numbered,
            ListedSplits(splits),
            self.n_jobs,
            lambda count: self.advance(each * count),
        )
