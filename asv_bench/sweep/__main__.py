"""Time random settings against scikit-learn. Fails if one is slower, larger or wrong."""

import argparse
import os
import random
import statistics
import sys
from contextlib import closing

from benchmarks._racing.contestants import FASTCLF, SKLEARN
from sweep.contest import Contest, Outcome
from sweep.job import step_names
from sweep.settings import DRAWS, Setting, draw_setting
from sweep.worker import Worker

THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"]


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="sweep", description=__doc__)
    add = parser.add_argument
    add("settings", nargs="*", metavar="SEED:NUMBER", help="run only these, as a run printed them")
    add("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    add("--count", type=int, default=4 * len(DRAWS), help="how many settings to draw")
    add("--match", default="", metavar="TEXT", help="skip the settings whose line lacks this")
    add("--max-seconds", type=float, default=float("inf"), help="skip those estimated to be longer")
    add("--limit", type=float, default=10, help="the seconds after which a step is stopped")
    add("--cpu-time", action="store_true", help="CPU time on one thread, for a busy machine")
    add("--list", action="store_true", help="print the settings, and run nothing")
    return parser.parse_args()


def chosen_settings(options: argparse.Namespace) -> list[Setting]:
    """Draw the settings that the options ask for."""
    named = [tuple(map(int, name.split(":"))) for name in options.settings]
    keys = named or [(options.seed, number) for number in range(options.count)]
    return [
        setting
        for setting in (draw_setting(*key) for key in keys)
        if options.match in str(setting) and setting.estimated_seconds <= options.max_seconds
    ]


def describe(setting: Setting, outcome: Outcome) -> str:
    """Return each step's time and ratio, then any notes and faults."""
    steps = []
    for step, name in step_names(setting.task).items():
        if step in outcome.ours:
            bound = "over " * (step == outcome.stopped)
            ratio = f" ({bound}{outcome.ratio(step):.2f}x)" if step in outcome.theirs else ""
            steps.append(f"{name} {1e3 * outcome.ours[step]:,.2f} ms{ratio}")
    details = [", ".join(steps), *outcome.notes, *(f"EXCUSED {loss}" for loss in outcome.excused)]
    details += [f"FAULT {fault}" for fault in outcome.faults]
    return "\n".join(f"    {line}" for line in details if line)


def summarise(results: list[tuple[Setting, Outcome]]) -> str:
    """Return the settings with faults again, and the totals."""
    failed = [f"{result[0]}\n{describe(*result)}" for result in results if result[1].faults]
    ratios = [outcome.ratio(step) for _, outcome in results for step in outcome.theirs]
    totals = (
        f"{len(failed)} of {len(results)} settings have faults, and "
        f"{sum(bool(outcome.excused) for _, outcome in results)} a loss that is excused. "
        f"Answers were compared in {sum(outcome.checked for _, outcome in results)}. "
        f"The median step is at least {statistics.median(ratios or [0]):.1f} times as fast."
    )
    return "\n".join(["", *failed, totals])


def main() -> int:
    """Run the settings one after the other, and print each as it ends."""
    options = parse_arguments()
    settings = chosen_settings(options)
    if options.list:
        print(*settings, sep="\n")
        return 0
    if options.cpu_time:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    results = []
    with (
        closing(Worker(FASTCLF, options.cpu_time)) as ours,
        closing(Worker(SKLEARN, options.cpu_time)) as theirs,
    ):
        for setting in settings:
            print(setting, flush=True)
            results.append((setting, Contest(setting, ours, theirs, options.limit).run()))
            print(describe(*results[-1]), flush=True)
    print(summarise(results))
    return int(not results or any(outcome.faults for _, outcome in results))


if __name__ == "__main__":
    sys.exit(main())
