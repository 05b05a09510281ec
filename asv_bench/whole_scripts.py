"""Time whole scikit-learn scripts under each library, and print a Markdown table.

Every line that a script in `scripts/` prints is a name, a colon and some figures. This fails if
fastclf's figures are not scikit-learn's, or if another library gets them sooner.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant

ONEDAL = Contestant("oneDAL", "sklearnex")
LAUNCHERS = {SKLEARN: [], ONEDAL: ["-m", "sklearnex"], FASTCLF: ["-m", "fastclf", "run"]}
TOLERANCE = 0.005


class Run(NamedTuple):
    """One process: how long it lived, and what it printed."""

    seconds: float
    figures: dict[tuple[str, int], float]  #: By name and position. Empty if it failed.

    def differences(self, reference: "Run") -> list[str]:
        """Describe the figures that are absent from either run, or are too far apart."""
        own, other, nan = self.figures, reference.figures, float("nan")
        pairs = [(key[0], own.get(key, nan), other.get(key, nan)) for key in other | own]
        apart = [(name, a, b) for name, a, b in pairs if not abs(a - b) <= TOLERANCE]
        return [f"{name} is {a:.4f}, not {b:.4f}" for name, a, b in apart]


def run(script: Path, contestant: Contestant) -> Run:
    """Run a script in a new process."""
    command, start = [sys.executable, *LAUNCHERS[contestant], script], time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        print(f"{script.stem} failed under {contestant.name}:\n{done.stderr}", file=sys.stderr)
        return Run(seconds, {})
    lines = [line.rpartition(":") for line in done.stdout.splitlines()]
    return Run(
        seconds,
        {(name, i): float(word) for name, _, text in lines for i, word in enumerate(text.split())},
    )


def verdict(runs: dict[Contestant, Run]) -> str:
    """Say what is wrong with fastclf's run, if anything. Only a peer that agrees can beat it."""
    ours, reference = runs[FASTCLF], runs.get(SKLEARN, runs[FASTCLF])
    if not (ours.figures and reference.figures):
        return "failed"
    if differences := ours.differences(reference):
        return differences[0]
    faster = [
        c for c, r in runs.items() if r.seconds < ours.seconds and not r.differences(reference)
    ]
    return f"slower than {faster[0].name}" if faster else ""


def cell(runs: dict[Contestant, Run], contestant: Contestant) -> str:
    """Give a contestant's time, and whether it counts."""
    if (own := runs.get(contestant)) is None:
        return "-"
    if not own.figures:
        return "failed"
    reference = runs.get(SKLEARN, own)
    return f"{own.seconds:.1f} s" + ", other figures" * bool(
        reference.figures and own.differences(reference)
    )


def race(script: Path, peers: list[Contestant]) -> bool:
    """Print one script's row, and say whether fastclf passed."""
    first = run(script, FASTCLF)  # It compiles whatever the cache lacks.
    runs = {contestant: run(script, contestant) for contestant in (*peers, FASTCLF)}
    fault, ratio, passed = verdict(runs), "-", "not checked"
    if SKLEARN in runs and fault != "failed":
        ratio, passed = f"{runs[SKLEARN].seconds / runs[FASTCLF].seconds:.1f}x", "agrees"
    times = [*(cell(runs, contestant) for contestant in LAUNCHERS), f"{first.seconds:.1f} s"]
    print("|", " | ".join([script.stem, *times, ratio, fault or passed]), "|", flush=True)
    return not fault


def main() -> int:
    """Race the chosen scripts, and print each row as soon as it is done."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="part of a script's name")
    parser.add_argument("--only", default="", help="part of a peer's name; fastclf always runs")
    args = parser.parse_args()
    scripts = sorted(Path(__file__).with_name("scripts").glob("*.py"))
    if not (chosen := [s for s in scripts if any(word in s.stem for word in args.words)]):
        parser.error(f"the scripts are {', '.join(script.stem for script in scripts)}")
    peers = [p for p in (SKLEARN, ONEDAL) if p.installed and args.only.lower() in p.name.lower()]
    names = ["Script", *(c.name for c in LAUNCHERS), "Its first run", "x scikit-learn", "Verdict"]
    print("|", " | ".join(names), "|\n" + "| --- " * len(names) + "|")
    return sum(not race(script, peers) for script in chosen) > 0


if __name__ == "__main__":
    sys.exit(main())
