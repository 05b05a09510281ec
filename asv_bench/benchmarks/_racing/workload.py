"""How a race is declared.

A workload is a chain. A contestant's entry makes an object, each step turns the previous result
into the next, and the quality is read off the last. Every step with a target is a race, so a race
of `fit` and one of `predict` share one fitted model and one set of predictions.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks._racing.contestants import Entries
from benchmarks._racing.data import Data


class Target(NamedTuple):
    """How many times faster to be than scikit-learn (None if it is absent) and the fastest peer."""

    sklearn: float | None
    fastest: float


class Step(NamedTuple):
    """A repeatable call on the previous result and the data. Without a target it is not timed."""

    call: Callable[[Any, Data], Any]
    target: Target | None = None


class Quality(NamedTuple):
    """A figure for the last result, and a test of that figure against the reference's."""

    name: str
    measure: Callable[[Any, Data], float]
    accepts: Callable[[float, float], bool]


def accuracy(within: float = 0.002) -> Quality:
    """Judge predicted labels by their test accuracy."""
    return Quality(
        "accuracy",
        lambda labels, data: np.mean(labels == data.y_test),
        # Rounding must not reject a difference of exactly the tolerance.
        lambda value, reference: round(abs(value - reference), 12) <= within,
    )


def fit(model: Any, data: Data) -> Any:
    """Fit on the training rows."""
    return model.fit(data.X_train, data.y_train)


def predict(model: Any, data: Data) -> Any:
    """Label the test rows."""
    return model.predict(data.X_test)


@dataclass(frozen=True)
class Workload:
    """One job on one data set. Its first peer is the reference for quality."""

    name: str
    data: Callable[[], Data]
    entries: Entries
    steps: Sequence[Step]
    quality: Quality

    @property
    def races(self) -> dict[str, Step]:
        """The timed steps, each named after the workload and its function."""
        return {self.race_name(step): step for step in self.steps if step.target}

    def race_name(self, step: Step) -> str:
        """Name a step, such as "svc-letter-fit"."""
        return f"{self.name}-{step.call.__name__}"

    def select(self, words: Sequence[str]) -> list[str]:
        """List the races whose names contain any of the words, or all if there are no words."""
        return [race for race in self.races if not words or any(word in race for word in words)]


def discover(module: str = "races") -> dict[str, Workload]:
    """Collect `WORKLOADS` from every `benchmarks/*/MODULE.py`, by name."""
    paths = sorted(Path(__file__).parents[1].glob(f"*/{module}.py"))
    modules = [importlib.import_module(f"benchmarks.{path.parent.name}.{module}") for path in paths]
    return {workload.name: workload for module in modules for workload in module.WORKLOADS}
