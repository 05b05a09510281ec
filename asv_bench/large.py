"""Fit large kernel SVMs once each, and print time, memory and accuracy as a Markdown table."""

import argparse
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks._racing.contestants import FASTCLF, ONEDAL32, Contestant
from benchmarks._racing.data import Dataset

JOBS = {
    "fashion_mnist, 60,000 x 784, standardised": Dataset("fashion_mnist", standardised=True),
    "covtype, 200,000 x 54": Dataset("covtype", 200_000),
}


def resident_mib(field: str) -> float:
    """Read a size from Linux's account of this process. It sees oneDAL's memory too."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(contestant: Contestant, dataset: Dataset) -> str:
    """Return the cells of one fit."""
    X, y, X_test, y_test = dataset().astype(contestant.dtype)
    model = contestant.build("svm.SVC", C=10)
    model.fit(X[:3000], y[:3000])  # Leaves compiling and loading out.
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before, start = resident_mib("VmRSS"), time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - start, resident_mib("VmHWM") - before
    return f"{seconds:.1f} s | {peak:,.0f} MiB | {np.mean(model.predict(X_test) == y_test):.4f}"


def main() -> None:
    """Measure each contestant in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="?", default="", help="part of a set's name")
    parser.add_argument("--only", default="", help="part of a contestant's name")
    args = parser.parse_args()
    contestants = [each for each in (FASTCLF, ONEDAL32) if args.only in each.name]
    print("| Data | Library | Fit | Peak above the data | Test accuracy |\n" + "| --- " * 5 + "|")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in filter(lambda name: args.sets in name, JOBS):
            for contestant in filter(lambda each: each.installed, contestants):
                cells = pool.submit(measure, contestant, JOBS[name]).result()
                print(f"| {name} | {contestant.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
