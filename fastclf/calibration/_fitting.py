"""The steps by which `CalibratedClassifierCV` is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights
from fastclf.calibration._member import RESPONSES, CalibratedClassifier
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS
from fastclf.model_selection._engine.held_out import Methods, first_method, first_output
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.nested.postprocessing import InnerSplits
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._predict import all_columns, is_partition


def _check_folds(inputs: ValidationInputs, cv: Any) -> None:
    if isinstance(cv, LeaveOneOut):
        raise ValueError(
            "LeaveOneOut cross-validation does not allow a split to hold out rows of every class, "
            "which calibration needs. Use stratified folds."
        )
    assert inputs.labels is not None
    n_folds = cv if isinstance(cv, int) else getattr(cv, "n_splits", 0)
    counts = np.bincount(inputs.labels.codes, minlength=len(inputs.classes))
    if counts[rarest := counts.argmin()] < (n_folds or 0):
        raise ValueError(
            f"Requesting {n_folds}-fold cross-validation, but the class "
            f"{inputs.classes.tolist()[rarest]!r} has only {counts[rarest]} rows. Use fewer folds."
        )


class Calibration:
    """The `Postprocessor` of a calibrated classifier."""

    def __init__(
        self, estimator: Any, method: str, cv: Any, ensemble: bool, metadata: Metadata, weights: Any
    ) -> None:
        self.estimator, self.cv, self.ensemble, self.metadata = estimator, cv, ensemble, metadata
        self._method, self._given_weights = method, weights
        self._weights: Array | None = None
        # Outputs that are pooled must all come from the same method.
        self.responses = RESPONSES if ensemble else (first_method(estimator, RESPONSES),)

    def weights(self, inputs: ValidationInputs) -> Array:
        if self._weights is None:
            self._weights = check_weights(self._given_weights, inputs.n_rows)
        return self._weights

    def plan(self, inputs: ValidationInputs, cv: Any) -> InnerSplits:
        _check_folds(inputs, cv)
        cv_splits = inputs.read_all(cv, MAX_SPLITS)
        if not (self.ensemble or is_partition(cv_splits, inputs.n_rows)):
            raise ValueError(
                "With ensemble=False, cv must be a partition: it must hold out each row once."
            )
        splits = cv_splits.take(np.arange(cv_splits.count))
        return InnerSplits(splits, None if self.ensemble else np.arange(inputs.n_rows))

    def methods(self, outputs: frozenset[str]) -> Methods:
        return (self.responses,)

    def member(self, inputs: ValidationInputs, held_out: SplitOutputs) -> CalibratedClassifier:
        """Fit calibrators to one model's outputs."""
        assert inputs.labels is not None
        return CalibratedClassifier.of(
            self._method,
            inputs.classes,
            held_out.known,
            *first_output(held_out, self.responses),
            inputs.labels.codes[held_out.target_rows],
            self.weights(inputs)[held_out.rows],
        )

    def pooled(
        self, inputs: ValidationInputs, held_out: Sequence[SplitOutputs], known: Array
    ) -> CalibratedClassifier:
        """Fit calibrators to the outputs of all the splits, for a model of the classes `known`."""
        name = self.responses[0]
        values = [all_columns(split.outputs[name], split.known, known, name) for split in held_out]
        rows = np.concatenate([split.rows for split in held_out])
        target_rows = np.concatenate([split.target_rows for split in held_out])
        starts, outputs = np.array([0, len(rows)]), {name: np.concatenate(values)}
        return self.member(inputs, SplitOutputs(rows, target_rows, starts, known, outputs))

    def predict(
        self,
        inputs: ValidationInputs,
        held_out: Sequence[SplitOutputs],
        new: Sequence[SplitOutputs],
        outputs: frozenset[str],
    ) -> dict[str, Array]:
        if self.ensemble:
            members = [self.member(inputs, split) for split in held_out]
        else:
            members = [self.pooled(inputs, held_out, inputs.classes)]
        pairs = zip(members, new, strict=True)
        total: Any = sum(member.calibrate(own.outputs[member.response]) for member, own in pairs)
        shares = total / len(members)
        found = {"predict_proba": shares, "predict": shares.argmax(axis=1)}
        return {name: found[name] for name in outputs}
