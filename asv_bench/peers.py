"""Race fastclf against the peers that are installed. Fails if a race is under its floor."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks._racing.chart import as_svg
from benchmarks._racing.data import MissingDataError
from benchmarks._racing.measure import Result, measure_apart
from benchmarks._racing.standing import Standing, as_markdown, as_text
from benchmarks._racing.workload import Workload, discover

FAILED = "failed"


def replace_text(path: Path, text: str) -> None:
    """Write a whole file, or leave the old one as it was."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


class Record:
    """Results by race and contestant, kept in a JSON file if there is a path."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.races = json.loads(path.read_text()) if path and path.exists() else {}

    def add(self, contestant: str, results: dict[str, Result]) -> None:
        for race, result in results.items():
            self.races.setdefault(race, {})[contestant] = result
        if self.path:
            replace_text(self.path, json.dumps(self.races, indent=1))


def run(workload: Workload, races: list[str], words: list[str], record: Record) -> dict[str, str]:
    """Measure the contestants whose names contain any word, and say why the rest have no time."""
    remarks = {}
    for contestant in workload.entries:
        if words and not any(word.lower() in contestant.name.lower() for word in words):
            remarks[contestant.name] = "not run this time"
        elif not contestant.installed:
            remarks[contestant.name] = "not installed"
        else:
            try:
                record.add(contestant.name, measure_apart(workload, contestant, races))
            except subprocess.CalledProcessError:
                remarks[contestant.name] = FAILED
    return remarks


def judge(workload: Workload, race: str, record: Record, remarks: dict[str, str]) -> Standing:
    """Gather a race's results. An old result never stands in for a failure."""
    known = record.races.get(race, {})
    names = [entry.name for entry in workload.entries if remarks.get(entry.name) != FAILED]
    results = {name: Result(*known[name]) for name in names if name in known}
    return Standing(race, workload.races[race].target, workload.quality, results, remarks)


def make_parser() -> argparse.ArgumentParser:
    """Describe the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("races", nargs="*", metavar="RACE", help="part of a race's name (default: all)")
    add("--only", action="append", default=[], help="part of a contestant's name; repeatable")
    add("--record", type=Path, help="JSON file that keeps results, for contestants not run again")
    add("--markdown", action="store_true", help="end with all races as one Markdown table")
    add("--chart", type=Path, help="draw the record's speed ratios in this SVG file, and run none")
    add("--list", action="store_true", help="name the races, and run none")
    return parser


def main() -> int:
    """Run the chosen races, and print each as soon as it is done."""
    parser = make_parser()
    args = parser.parse_args()
    chosen = [(each, races) for each in discover().values() if (races := each.select(args.races))]
    if not chosen:
        parser.error("no race has such a name: see --list")
    if args.list:
        print(*(race for _, races in chosen for race in races), sep="\n")
        return 0
    record, standings = Record(args.record), []
    if args.chart:
        recorded = [judge(each, race, record, {}) for each, races in chosen for race in races]
        try:
            replace_text(args.chart, as_svg(recorded))
        except ValueError as error:
            parser.error(f"--chart needs a --record file with results: {error}")
        return 0
    for workload, races in chosen:
        try:
            remarks = run(workload, races, args.only, record)
        except MissingDataError as error:
            print(f"{workload.name}: skipped, {error}", file=sys.stderr)
            continue
        for race in races:
            standings.append(judge(workload, race, record, remarks))
            print(as_text(standings[-1]), end="\n\n", flush=True)
    if args.markdown:
        print(as_markdown(standings))
    bad = [s for s in standings if s.verdicts()[0] == "missed" or FAILED in s.remarks.values()]
    return 1 if bad or not standings else 0


if __name__ == "__main__":
    sys.exit(main())
