"""What a threshold is to achieve, and what one does."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.metrics import OperatingPoint, best_threshold
from fastclf.metrics._threshold import Budget

_DEFAULT_COSTS = {"tp": 0.0, "fp": 1.0, "fn": 1.0, "tn": 0.0}
_LIMITS = {
    "max_fpr": "a false-alarm rate of at most",
    "min_precision": "a precision of at least",
    "min_recall": "a recall of at least",
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_flags(message: str) -> str:
    for name in _LIMITS:
        message = message.replace(f"{name}=", f"{_flag(name)} ").replace(name, _flag(name))
    return message[0].lower() + message[1:]


def _short_threshold(threshold: float, probabilities: Array) -> float:
    """Return a number of few digits that parts these probabilities at the same place."""
    if not math.isfinite(threshold):
        return math.nextafter(1.0, 2.0) if probabilities.max() == 1 else 1.0
    below = probabilities[probabilities < threshold].max(initial=-1.0)
    rounded = (math.floor(threshold * 10**digits) / 10**digits for digits in range(2, 16))
    return next((value for value in rounded if below < value <= threshold), threshold)


@dataclasses.dataclass(frozen=True)
class ThresholdGoal:
    """The costs and the limits that the user gave. It is false if there are none."""

    costs: Mapping[str, float] | None = None
    budget: Budget = dataclasses.field(default_factory=Budget)

    def __post_init__(self) -> None:
        if unknown := set(self.costs or ()) - set(_DEFAULT_COSTS):
            raise ValueError(f"costs has {sorted(unknown)}, but takes only {list(_DEFAULT_COSTS)}.")
        for name, cost in (self.costs or {}).items():
            if not math.isfinite(cost):
                raise ValueError(f"--cost-{name} must be a finite number, but is {cost}.")
        try:
            self.budget.check()
        except ValueError as error:
            raise ValueError(_with_flags(str(error))) from None

    def __bool__(self) -> bool:
        return self.costs is not None or bool(self.budget.given)

    @property
    def by_cost(self) -> bool:
        """Whether the best threshold is the cheapest."""
        return bool(self.costs) or not self.budget.given

    def __str__(self) -> str:
        limits = [f"{_LIMITS[name]} {limit:g}" for name, limit in self.budget.given.items()]
        return " and ".join(["the lowest cost"] * self.by_cost + limits)

    def check_classes(self, n_classes: int) -> None:
        """Refuse a goal unless there are two."""
        if self and n_classes != 2:
            raise ValueError(
                f"a threshold needs two classes, and there are {n_classes}. To make two from many, "
                "train with --positive or --negative."
            )

    def outcomes(self, truth: Array, called: Array, threshold: float) -> OperatingPoint:
        """Count what it does to call these rows positive."""
        counts = np.bincount(2 * ~called + ~truth, minlength=4).astype(float)
        tp, fp, fn, tn = counts.tolist()
        costs = list((_DEFAULT_COSTS | dict(self.costs or {})).values())
        rates = fp / max(1.0, fp + tn), tp / max(1.0, tp + fn)
        return OperatingPoint(threshold, float(counts @ costs / len(truth)), *rates, tp, fp, fn, tn)

    def best(self, truth: Array, scores: Array) -> tuple[OperatingPoint, list[str]]:
        """Find the best threshold, and say what these rows are too few to measure."""
        if truth.all() or not truth.any():
            raise ValueError("a threshold needs held-out rows of both classes, and these have one.")
        costs = {f"cost_{name}": cost for name, cost in (self.costs or {}).items()}
        with warnings.catch_warnings(record=True, action="always") as doubts:
            try:
                point = best_threshold(truth, scores, **costs, **self.budget.given)
            except ValueError as error:
                raise ValueError(_with_flags(str(error))) from None
        notes = [_with_flags(str(doubt.message)).removesuffix(".") for doubt in doubts]
        if self and point.tp + point.fp == 0:
            notes.append(f"for {self}, the threshold calls no row positive")
        return point, notes

    def best_probability(self, truth: Array, scores: Array) -> tuple[OperatingPoint, list[str]]:
        """Return the same for probabilities, with a threshold that is easy to type."""
        point, notes = self.best(truth, scores)
        return point._replace(threshold=_short_threshold(point.threshold, scores)), notes

    @property
    def measure(self) -> str:
        """What the best threshold is best at."""
        if self.by_cost:
            return "cost"
        return "FPR" if list(self.budget.given) == ["min_recall"] else "recall"

    def merit(self, point: OperatingPoint) -> float:
        """Return that measure, with a sign that makes more better."""
        return {"cost": -point.cost, "FPR": -point.fpr, "recall": point.tpr}[self.measure]


class LabelRecall(NamedTuple):
    """Of the rows with one of the file's own labels, the share that is put on the right side."""

    label: Any
    rows: int
    recall: float


def recall_by_label(labels: Array | None, hits: Array) -> list[LabelRecall] | None:
    """List the labels, from the most frequent."""
    if labels is None:
        return None
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    found = map(
        LabelRecall, names.tolist(), counts.tolist(), (np.bincount(codes, hits) / counts).tolist()
    )
    return sorted(found, key=lambda own: -own.rows)
