"""Measure what the races leave out: compile time, start-up, latency, memory, threads, the tile."""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits, make_classification

import fastclf
from benchmarks._racing.contestants import FASTCLF, SKLEARN
from benchmarks._racing.cores import CORES, all_workloads, profile_apart
from benchmarks._racing.data import MissingDataError
from benchmarks._racing.first_release import FIRST_RELEASE, ROOT, first_release
from benchmarks._racing.measure import best_time, measure_apart, on_threads, peak_bytes
from benchmarks._racing.workload import discover
from benchmarks.pairwise import Tile

IRIS_SCRIPT = """
from sklearn.datasets import load_iris
from {}.svm import SVC
X, y = load_iris(return_X_y=True)
SVC().fit(X, y).predict(X)
"""
CLASSIFIERS = [
    "svm.SVC",
    "svm.LinearSVC",
    "neighbors.KNeighborsClassifier",
    "linear_model.LogisticRegression",
    "linear_model.Perceptron",
    "discriminant_analysis.LinearDiscriminantAnalysis",
]
BYTES_PER_ROW = 512  # The solver's vectors: the O(n) term of the memory budget.
MIB = 2**20


class Line(NamedTuple):
    """A measured figure beside its budget."""

    what: str
    measured: str
    budget: str
    holds: bool


def python(*args: str, **env: str) -> None:
    """Run a new interpreter to its end."""
    command = [sys.executable, *args]
    subprocess.run(command, env=os.environ | env, stdout=subprocess.DEVNULL, check=True)


def first_run(sources: Path, *args: str) -> float:
    """Time a new process, imports included, on a copy of a package with an empty compile cache."""
    with tempfile.TemporaryDirectory() as empty:
        shutil.copytree(
            sources, Path(empty, "fastclf"), ignore=shutil.ignore_patterns("__pycache__")
        )
        compileall.compile_dir(empty, quiet=1)  # As an installer does.
        fresh = dict.fromkeys(["PYTHONPATH", "NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], empty)
        return timeit.timeit(partial(python, "-P", *args, **fresh), number=1)


def cold(what: str, *args: str) -> Iterator[Line]:
    """Time a first run from source, against the first release's."""
    with first_release() as folder:
        ours, before = (first_run(Path(root, "fastclf"), *args) for root in (ROOT, folder))
    measured = f"{ours:.1f} s, {ours / before:.0%} of {FIRST_RELEASE}"
    yield Line(f"{what}, empty cache", measured, "60%", ours <= 0.6 * before)


def in_turns(*runs: Callable[[], object], turns: int = 6) -> list[float]:
    """Return the best time of each run. Taking turns spreads a machine's noise over them all."""
    rounds = [[timeit.timeit(run, number=1) for run in runs] for _ in range(turns)]
    return [min(times) for times in zip(*rounds, strict=True)]


def warm_start() -> Iterator[Line]:
    """Time a new process that fits and predicts, against scikit-learn's, and a comparison."""
    scripts = [partial(python, "-c", IRIS_SCRIPT.format(name)) for name in ("fastclf", "sklearn")]
    ours, theirs, compare = in_turns(*scripts, partial(python, "-m", "fastclf", "compare"))
    measured = f"{ours:.2f} s, {ours / theirs:.2f}x scikit-learn"
    yield Line("New process on Iris, warm cache", measured, "1.2x", ours <= 1.2 * theirs)
    measured = f"{compare:.2f} s, {compare / ours:.2f}x that"
    yield Line("`fastclf compare`, warm cache", measured, "2x", compare <= 2 * ours)


def compare_adult() -> Iterator[Line]:
    """Time a comparison on a large table, against the first release's. The first turn compiles."""
    if not (table := Path(os.environ.get("FASTCLF_DATA", ""), "raw", "adult.data")).exists():
        print("compare-adult: skipped, as FASTCLF_DATA has no raw/adult.data", file=sys.stderr)
        return
    command = partial(python, "-P", "-m", "fastclf", "compare", str(table))
    with first_release() as folder:
        runs = (partial(command, PYTHONPATH=str(root)) for root in (ROOT, folder))
        ours, before = in_turns(*runs, turns=3)
    measured = f"{ours:.1f} s, {ours / before:.0%} of {FIRST_RELEASE}"
    yield Line("`fastclf compare` on adult.data, warm cache", measured, "100%", ours <= before)


def imports(*args: str, **env: str) -> set[str]:
    """Name the packages that a new process imports."""
    command = [sys.executable, "-P", "-X", "importtime", *args]
    listing = subprocess.run(command, env=os.environ | env, capture_output=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)", listing.decode()))


def help_text() -> Iterator[Line]:
    """Check what `--help` imports."""
    heavy = sorted(imports("-m", "fastclf", "--help") & {"numba", "sklearn"})
    what = "Of Numba and scikit-learn, `fastclf --help` imports"
    yield Line(what, " and ".join(heavy) or "neither", "neither", not heavy)


def wheel() -> Iterator[Line]:
    """Check that a first comparison from the wheel in `dist/` needs no compiler."""
    python_tag = f"cp{sys.version_info.major}{sys.version_info.minor}"
    if not (wheels := sorted(ROOT.glob(f"dist/fastclf-{fastclf.__version__}-{python_tag}-*.whl"))):
        print("wheel: skipped, until `nox -s wheel` has built one", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as empty:
        shutil.unpack_archive(wheels[0], empty, "zip")
        fresh = dict.fromkeys(["PYTHONPATH", "NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], empty)
        compiled = "numba" in imports("-m", "fastclf", "compare", **fresh)
    what = "From the wheel, a first `fastclf compare` compiles"
    yield Line(what, "something" if compiled else "nothing", "nothing", not compiled)


def one_row() -> Iterator[Line]:
    """Time `predict` on a single row, against scikit-learn's."""
    X, y = load_digits(return_X_y=True)
    X = np.ascontiguousarray(X / 16)
    for path in CLASSIFIERS:
        models = [contestant.load(path)().fit(X, y) for contestant in (FASTCLF, SKLEARN)]
        calls = [partial(model.predict, X[:1]) for model in models]
        ours, theirs = (min(timeit.repeat(call, number=200)) / 200 * 1e6 for call in calls)
        what = f"`{path.partition('.')[2]}.predict`, one row of digits"
        yield Line(what, f"{ours:.0f} µs", f"{theirs:.0f} µs", ours <= theirs)


def memory() -> Iterator[Line]:
    """Measure the peak of a fit and a prediction above their input."""
    yield from svm_memory()
    X, y = make_classification(50_000, 100, n_informative=10, n_classes=5, random_state=0)
    X = np.ascontiguousarray(X)
    for path in CLASSIFIERS[1:]:
        model = FASTCLF.build(path)
        peak = peak_bytes(lambda model=model: model.fit(X, y).predict(X[:2000])) / MIB
        what, limit = f"Peak memory of `{type(model).__name__}`, 50000 x 100", 2 * X.nbytes / MIB
        yield Line(what, f"{peak:.0f} MiB", f"{limit:.0f} MiB", peak <= limit)


def svm_memory() -> Iterator[Line]:
    """Measure an SVM's peak above its input, with a cache far smaller than the kernel matrix."""
    cache_size = 50
    for n_rows, n_features, n_classes in ((20_000, 16, 2), (8000, 400, 2), (8000, 400, 5)):
        X, y = make_classification(
            n_rows, n_features, n_informative=10, n_classes=n_classes, random_state=0
        )
        peak = peak_bytes(partial(FASTCLF.build("svm.SVC", cache_size=cache_size).fit, X, y)) / MIB
        limit = cache_size + (2 * X.nbytes + BYTES_PER_ROW * n_rows) / MIB
        what = f"Peak memory of `SVC.fit`, {n_rows} x {n_features}, {n_classes} classes"
        yield Line(what, f"{peak:.0f} MiB", f"{limit:.0f} MiB", peak <= limit)


def threads(words: list[str]) -> Iterator[Line]:
    """Compare two threads with one, on the races that take one thread over a second."""
    for workload in discover().values():
        if not (races := workload.select(words)):
            continue
        measure = partial(measure_apart, workload, FASTCLF)
        try:
            one = measure(races, **on_threads(1))
        except MissingDataError as error:
            print(f"{workload.name}: skipped, {error}", file=sys.stderr)
            continue
        if long := [race for race in races if one[race].seconds > 1]:
            for race, two in measure(long, **on_threads(2)).items():
                gain = one[race].seconds / two.seconds
                yield Line(f"Two threads against one, {race}", f"{gain:.2f}x", "1.7x", gain >= 1.7)


def cores(words: list[str]) -> Iterator[Line]:
    """Measure what would limit many cores, on the races that take one thread over a second."""
    for workload in all_workloads().values():
        try:
            found = profile_apart(workload, races) if (races := workload.select(words)) else {}
        except MissingDataError as error:
            print(f"{workload.name}: skipped, {error}", file=sys.stderr)
            continue
        for race, (seconds, serial, tasks, speed_up) in found.items():
            if seconds > 1:
                what = f"Serial share and tasks, {race} ({seconds:.1f} s)"
                measured = f"{serial:.1%}, {tasks}; predicts {speed_up:.1f}x on {CORES} cores"
                yield Line(what, measured, "5%, 32", serial < 0.05 and tasks >= 32)


def tile() -> Iterator[Line]:
    """Compare the tile, with its exponential and weighted sum, with BLAS's bare product."""
    job = Tile()
    job.setup()
    job.time_kernel_sums()
    # BLAS goes last: its threads spin for a while after a call.
    calls = job.time_kernel_sums, job.time_sgemm
    ours, theirs = (job.operations / best_time(call)[0] / 1e9 for call in calls)
    measured = f"{ours:.0f} GFLOP/s, {ours / theirs:.0%} of `sgemm`"
    yield Line("The tile at 784 features", measured, "75%", ours >= 0.75 * theirs)


def main() -> int:
    """Print the chosen budgets as a Markdown table, and fail if one is broken."""
    budgets = {
        "cold-fit": lambda: cold("`SVC` on Iris", "-c", IRIS_SCRIPT.format("fastclf")),
        "cold-compare": lambda: cold("`fastclf compare`", "-m", "fastclf", "compare"),
        "warm-start": warm_start,
        "compare-adult": compare_adult,
        "help": help_text,
        "wheel": wheel,
        "one-row": one_row,
        "memory": memory,
        "tile": tile,
        "threads": lambda: threads(args.race),
        "cores": lambda: cores(args.race),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BUDGET", help=f"any of {', '.join(budgets)}")
    parser.add_argument("--race", action="append", default=[], help="for `threads` and `cores`")
    args = parser.parse_args()
    if unknown := set(args.names) - set(budgets):
        parser.error(f"unknown budget: {', '.join(sorted(unknown))}")
    print("| What | Measured | Budget | Holds |\n| --- | --- | --- | --- |")
    all_hold = True
    for name in args.names or budgets:
        for what, measured, budget, holds in budgets[name]():
            print(f"| {what} | {measured} | {budget} | {'yes' if holds else 'no'} |", flush=True)
            all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
