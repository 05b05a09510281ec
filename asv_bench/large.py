"""Fit large kernel SVMs once each, beside the first release, and check their targets."""

import argparse
import multiprocessing
import re
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks._racing.contestants import FASTCLF, ONEDAL32, Contestant
from benchmarks._racing.first_release import FIRST_RELEASE, first_release
from benchmarks._racing.workload import Workload, discover
from benchmarks.svm.large import ALL_ROWS, SOME_ROWS, WORKLOADS

Verdict = tuple[str, str, str, bool]  #: What, its figure, the target, and whether that is met.


class Run(NamedTuple):
    """One fit, and one prediction of the test rows."""

    fit: float | None  #: Seconds; None for a model that was handed over.
    peak_mib: float | None  #: Above the data.
    predict: float
    accuracy: float
    state: dict[str, Any]


def resident_mib(field: str) -> float:
    """Read a size from Linux's account of this process. It sees oneDAL's memory too."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(name: str, contestant: Contestant, state: dict[str, Any] | None, **params: Any) -> Run:
    """Fit a model, or take over its `state`, and predict."""
    warnings.filterwarnings("ignore", ".*max_time")
    workload, seconds, peak = discover("large")[name], None, None
    data, model = workload.data().astype(contestant.dtype), workload.entries[contestant](contestant)
    model.fit(data.X_train[:12_000], data.y_train[:12_000])  # Leaves compiling and loading out.
    model.predict(data.X_test[:2000])
    model = workload.entries[contestant](contestant).set_params(**params)
    if state:
        vars(model).update(state)
    else:
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
        before, start = resident_mib("VmRSS"), time.perf_counter()
        model.fit(data.X_train, data.y_train)
        seconds, peak = time.perf_counter() - start, resident_mib("VmHWM") - before
    state, start = vars(model).copy() if contestant == FASTCLF else {}, time.perf_counter()
    labels = model.predict(data.X_test)
    return Run(
        seconds, peak, time.perf_counter() - start, workload.quality.measure(labels, data), state
    )


def _prefer(folders: list[str]) -> None:
    sys.path[:0] = folders


def apart(folders: list[str], *args: Any, **params: Any) -> Run:
    """Call `measure` in a new process, which imports from some folders first."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prefer, (folders,)) as pool:
        return pool.submit(measure, *args, **params).result()


def show(workload: Workload, library: str, run: Run) -> Run:
    """Print a line of the table of runs."""
    fit = "- | -" if run.fit is None else f"{run.fit:.1f} s | {run.peak_mib:,.0f} MiB"
    cells = workload.name, library, fit, f"{run.predict:.2f} s", f"{run.accuracy:.4f}"
    print(f"| {' | '.join(cells)} |", flush=True)
    return run


def against_release(workload: Workload, ours: Run, old: Run) -> Iterator[Verdict]:
    """Yield each target's name, its figure, the target, and whether it is met."""
    same = workload.quality.accepts(ours.accuracy, old.accuracy)
    for race, step in workload.races.items():
        if seconds := getattr(old, step.call.__name__):
            ratio, target = seconds / getattr(ours, step.call.__name__), step.target.fastest
            met = same and ratio >= target
            yield f"{race}, against {FIRST_RELEASE}", f"{ratio:.1f}x", f"{target}x", met


def on_all_rows(runs: dict[str, Run]) -> Iterator[Verdict]:
    """Yield the same for the fit that the first release cannot finish."""
    name, run = ALL_ROWS.name, runs[ALL_ROWS.name]
    if some := runs.get(SOME_ROWS.name):
        ratio = run.fit / some.fit
        yield f"{name}, time against {SOME_ROWS.name}", f"{ratio:.1f}x", "12x", ratio <= 12
    gap = run.state["kkt_violation_"].max()
    yield f"{name}, KKT violation", f"{gap:.2g}", "0.001", run.state["converged_"]
    yield f"{name}, accuracy", f"{run.accuracy:.4f}", "0.96", run.accuracy >= 0.96
    yield f"{name}, peak memory", f"{run.peak_mib:.0f} MiB", "1 GB", run.peak_mib < 1e9 / 2**20
    limit = run.fit / 3
    seconds = apart([], name, FASTCLF, None, max_time=limit).fit
    yield f"{name}, `max_time={limit:.1f}`", f"{seconds:.1f} s", "+5%", seconds <= 1.05 * limit


def main() -> int:
    """Print the runs and the targets as Markdown tables, and fail if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="part of a job's name")
    parser.add_argument("--alone", action="store_true", help="leave the first release out")
    parser.add_argument("--onedal", action="store_true", help="add oneDAL, which may take hours")
    args, runs, targets = parser.parse_args(), {}, []
    print("| Job | Library | Fit | Peak memory | Predict | Accuracy |\n" + "| --- " * 6 + "|")
    with first_release() as release:
        for job in filter(lambda job: job.select(args.words), WORKLOADS):
            runs[job.name] = ours = show(job, FASTCLF.name, apart([], job.name, FASTCLF, None))
            if not args.alone:
                old = apart([release], job.name, FASTCLF, ours.state if job is ALL_ROWS else None)
                targets += against_release(job, ours, show(job, FIRST_RELEASE, old))
            if args.onedal:
                show(job, ONEDAL32.name, apart([], job.name, ONEDAL32, None))
    targets += on_all_rows(runs) if ALL_ROWS.name in runs else []
    print("\n| What | Measured | Target | Met |\n" + "| --- " * 4 + "|")
    for *cells, met in targets:
        print(f"| {' | '.join(cells)} | {'yes' if met else 'no'} |")
    return 0 if all(met for *_, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
