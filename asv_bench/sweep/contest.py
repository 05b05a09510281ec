"""Run both libraries on a setting, and list what fastclf does worse."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sweep.excuses import BATCH_BYTES, excuse
from sweep.job import step_names
from sweep.objectives import Objective
from sweep.settings import Setting
from sweep.worker import FailedError, OverrunError, Worker

#: Two timings of the same code can differ by this ratio.
LEVEL = 0.9
#: scikit-learn is stopped after this many times fastclf's slowest step, but not before a second.
LEAD = 3
RETIMINGS = 2
#: Buffers of a fixed size, and code that is loaded on first use.
FIXED_BYTES = 16 * 2**20


@dataclass
class Outcome:
    """The seconds of each side's steps, and the verdict."""

    ours: dict[str, float] = field(default_factory=dict)
    theirs: dict[str, float] = field(default_factory=dict)
    #: The step in which scikit-learn was stopped, whose time is a lower bound.
    stopped: str | None = None
    checked: bool = False
    faults: list[str] = field(default_factory=list)
    #: The losses that have a reason which the manual gives.
    excused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def ratio(self, step: str) -> float:
        """Return how many times faster fastclf is."""
        return self.theirs[step] / self.ours[step]


class Contest:
    """One setting, and the two workers. A step of fastclf's may take `limit` seconds."""

    def __init__(self, setting: Setting, ours: Worker, theirs: Worker, limit: float) -> None:
        self.setting, self.their_peak = setting, theirs.peak
        self.task, self.steps = setting.task, step_names(setting.task)
        self.ask_ours, self.ask_theirs = partial(ours.ask, setting), partial(theirs.ask, setting)
        self.outcome = Outcome()
        self.limit = self.our_limit = self.their_limit = limit
        self.our_answer: Any = None
        self.their_answer: Any = None

    def run(self) -> Outcome:
        """Measure, confirm each loss, and compare the answers."""
        try:
            self._run()
        except (FailedError, OverrunError) as error:
            self._judge_failure(error)
        return self.outcome

    def _run(self) -> None:
        outcome = self.outcome
        peak, budget = self.ask_ours(self.our_limit, "memory")
        for step in self.steps:
            outcome.ours[step] = self.ask_ours(self.our_limit, "seconds", step)
        self.our_answer = self.ask_ours(self.our_limit, "answer")
        self.their_limit = max(1.0, LEAD * max(outcome.ours.values()))
        if self.task.has_peer:
            self._time_theirs()
        lost = [step for step in outcome.theirs if self._is_lost(step)]
        if self.their_answer is not None:
            self._judge_answer()
        for step in lost:
            self._judge_loss(step)
        if peak > budget + FIXED_BYTES:
            self._judge_memory(peak, budget + FIXED_BYTES)

    def _time_theirs(self) -> None:
        outcome = self.outcome
        for step in self.steps:
            try:
                outcome.theirs[step] = self.ask_theirs(self.their_limit, "seconds", step)
                if self.their_answer is None:
                    self.their_answer = self.ask_theirs(self.their_limit, "answer")
            except OverrunError:
                # Until a lazy model has answered once, the time may have gone into its fit.
                outcome.stopped = step if outcome.theirs else max(outcome.ours, key=_is_fit)
                outcome.theirs[outcome.stopped] = self.their_limit
                return
            except FailedError as error:
                outcome.notes.append(f"scikit-learn fails: {error}")
                return

    def _is_lost(self, step: str) -> bool:
        """Time a lost step again, in turns, and then at equal objective."""
        outcome = self.outcome
        for _ in range(RETIMINGS):
            # No noise makes a long step three times as long.
            if outcome.ratio(step) >= 1 or outcome.ours[step] > max(1, 3 * outcome.theirs[step]):
                break
            ours = self.ask_ours(self.our_limit, "seconds", step)
            outcome.ours[step] = min(outcome.ours[step], ours)
            with contextlib.suppress(OverrunError):
                theirs = self.ask_theirs(self.their_limit, "seconds", step)
                outcome.theirs[step] = min(outcome.theirs[step], theirs)
        if outcome.ratio(step) >= LEVEL:
            return False
        if step == "fit" and self._stopped_short():
            ratio = self._seconds_to_equal_objective() / outcome.ours[step]
            reached = f"{ratio:.2f}x" if ratio < math.inf else "it does not get there in time"
            lines = outcome.excused if ratio >= LEVEL else outcome.notes
            lines.append(f"scikit-learn stops short; at equal objective: {reached}")
            return ratio < LEVEL
        return True

    def _judge_loss(self, step: str) -> None:
        outcome, name = self.outcome, self.steps[step]
        times = outcome.ours[step], outcome.theirs[step]
        if reason := excuse(self.setting, step, *times, self.our_answer):
            outcome.excused.append(f"slower in {name}: {reason}")
        elif (ratio := self._seconds_in_float64(step) / times[0]) >= LEVEL:
            outcome.excused.append(f"slower in {name} than float32; against float64: {ratio:.2f}x")
        else:
            outcome.faults.append(f"slower in {name}")

    def _use_float64(self) -> bool:
        """Give scikit-learn float64 rows from here on, and say whether that is a change."""
        if narrow := self.setting.shape.dtype == "float32":
            self.ask_theirs(self.their_limit, "use_float64")
        return narrow

    def _seconds_in_float64(self, step: str) -> float:
        with contextlib.suppress(OverrunError, FailedError):
            if self._use_float64():
                return self.ask_theirs(2 * self.our_limit, "seconds", step)
        return 0

    def _stopped_short(self) -> bool:
        has_objective = isinstance(self.our_answer, Objective) and bool(self.task.tighter)
        return has_objective and not self.our_answer.reached_by(self.their_answer)

    def _seconds_to_equal_objective(self) -> float:
        for seconds, answer in self._tighter_fits():
            if self.our_answer.reached_by(answer):
                return seconds
        return math.inf

    def _tighter_fits(self) -> Iterator[tuple[float, Any]]:
        """Yield the time and the answer of ever more exact fits by scikit-learn."""
        for params in self.task.tighter:
            try:
                self.ask_theirs(self.their_limit, "change", params)
                seconds = self.ask_theirs(self.their_limit, "seconds", "fit")
                answer = self.ask_theirs(self.their_limit, "answer")
            except (OverrunError, FailedError):
                return
            self.ask_theirs(self.their_limit, "change", {})
            yield seconds, answer

    def _judge_memory(self, peak: int, budget: int) -> None:
        """Allow more than the budget only where scikit-learn, in float64, takes more still."""
        shape, theirs, self.their_peak.value = self.setting.shape, "none to compare", 0
        if self.setting.validates and peak <= budget + BATCH_BYTES:
            self.outcome.excused.append("larger, by one batch of fits")
            return
        if shape.dtype == "float32" and peak <= budget + 8 * shape.size:
            self.outcome.excused.append("larger, but within the budget of the rows in float64")
            return
        if self.task.has_peer:
            with contextlib.suppress(OverrunError, FailedError):
                self._use_float64()
                self.ask_theirs(2 * self.limit, "watch_memory", peak)
            if peak <= self.their_peak.value:
                return
            theirs = f"{self.their_peak.value / 2**20:.0f} or more"
        self.outcome.faults.append(
            f"larger: {peak / 2**20:.0f} MiB; budget {budget / 2**20:.0f}, scikit-learn {theirs}"
        )

    def _judge_answer(self) -> None:
        """Blame fastclf for a difference only if it stays when scikit-learn is more exact."""
        self.outcome.checked = True
        fault = self.our_answer.fault(self.their_answer)
        tighter = () if isinstance(self.our_answer, Objective) else self._tighter_fits()
        if fault and all(self.our_answer.fault(answer) for _, answer in tighter):
            self.outcome.faults.append(f"wrong: {fault}")

    def _judge_failure(self, error: Exception) -> None:
        """Count fastclf's error or overrun against it, unless scikit-learn does no better."""
        overrun = isinstance(error, OverrunError)
        what = f"over {self.our_limit:.0f} s" if overrun else str(error)
        if not self.task.has_peer:
            self.outcome.faults.append(f"fails: {what}")
            return
        try:
            seconds = self.ask_theirs(self.our_limit, "seconds", "fit_and_many_rows")
        except (FailedError, OverrunError) as theirs:
            if overrun or isinstance(theirs, FailedError):
                self.outcome.notes.append(f"neither finishes: {what}")
            else:
                self.outcome.faults.append(f"fails: {what}")
            return
        if overrun and self.our_limit == self.limit:
            # The time may have gone into tracing the memory.
            self.outcome, self.our_limit = Outcome(), 6 * self.limit
            self.run()
        else:
            self.outcome.faults.append(f"fails: {what}, where scikit-learn takes {seconds:.2g} s")


def _is_fit(step: str) -> bool:
    return step.startswith("fit")
