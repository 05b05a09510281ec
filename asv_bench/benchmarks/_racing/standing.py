"""Judge a race from its results, and print it."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks._racing.contestants import FASTCLF, SKLEARN
from benchmarks._racing.measure import Result
from benchmarks._racing.workload import Quality, Target


@dataclass(frozen=True)
class Standing:
    """A race's results by contestant, in the order of entry, and remarks on the contestants."""

    race: str
    target: Target
    quality: Quality
    results: dict[str, Result]
    remarks: dict[str, str]

    @property
    def peers(self) -> list[str]:
        """The peers that have a result. The first is the reference for quality."""
        return [name for name in self.results if name != FASTCLF.name]

    @property
    def fastest(self) -> str | None:
        """The fastest peer whose answer is as good as the reference's."""
        valid = filter(self.equal_quality, self.peers)
        return min(valid, key=lambda name: self.results[name].seconds, default=None)

    def equal_quality(self, name: str) -> bool:
        """Whether a contestant's answer counts."""
        reference = self.results[self.peers[0] if self.peers else name]
        return self.quality.accepts(self.results[name].quality, reference.quality)

    def ratio(self, name: str | None) -> float | None:
        """How many times faster fastclf is than a peer, if both have a result."""
        if name not in self.results or FASTCLF.name not in self.results:
            return None
        return self.results[name].seconds / self.results[FASTCLF.name].seconds

    def verdicts(self) -> tuple[str, str]:
        """Say whether the floor and the target are "met", "missed" or "unknown"."""
        over_fastest, over_sklearn = self.ratio(self.fastest), self.ratio(SKLEARN.name)
        if over_fastest is None:
            return "unknown", "unknown"
        if over_fastest <= 1 or not self.equal_quality(FASTCLF.name):
            return "missed", "missed"
        if over_fastest < self.target.fastest:
            return "met", "missed"
        if self.target.sklearn is None:
            return "met", "met"
        if over_sklearn is None:
            return "met", "unknown"
        return "met", "met" if over_sklearn >= self.target.sklearn else "missed"


def as_text(standing: Standing) -> str:
    """Lay out one race, with a line for each contestant."""
    lines = [f"{standing.race:<32}{'seconds':>10}{standing.quality.name:>12}{'ratio':>10}"]
    for name, (seconds, quality) in standing.results.items():
        ratio = "" if name == FASTCLF.name else _times(standing.ratio(name))
        flag = "" if standing.equal_quality(name) else "  unequal quality"
        remark = standing.remarks.get(name, "")
        lines.append(f"  {name:<30}{seconds:>10.4f}{quality:>12.6g}{ratio:>10}{flag}  {remark}")
    absent = {name: why for name, why in standing.remarks.items() if name not in standing.results}
    lines += [f"  {name:<30}{why}" for name, why in absent.items()]
    floor, target = standing.verdicts()
    lines.append(f"  floor: {floor}; target ({_goal(standing.target)}): {target}")
    return "\n".join(line.rstrip() for line in lines)


def as_markdown(standings: Iterable[Standing]) -> str:
    """Lay out all races as one table."""
    header = ["Race", "fastclf", "scikit-learn", "Fastest peer", "x scikit-learn", "x fastest"]
    header += ["Quality (reference)", "Floor", "Target"]
    rows = [header, ["---"] * len(header), *map(_cells, standings)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(standing: Standing) -> list[str]:
    seconds = {name: f"{result.seconds:.3g} s" for name, result in standing.results.items()}
    quality = {name: f"{result.quality:.4f}" for name, result in standing.results.items()}
    reference = quality[standing.peers[0]] if standing.peers else "-"
    fastest = standing.fastest
    floor, target = standing.verdicts()
    return [
        standing.race,
        seconds.get(FASTCLF.name, "-"),
        seconds.get(SKLEARN.name, "-"),
        f"{fastest} {seconds[fastest]}" if fastest else "-",
        _times(standing.ratio(SKLEARN.name)),
        _times(standing.ratio(fastest)),
        f"{quality.get(FASTCLF.name, '-')} ({reference})",
        floor,
        f"{target} ({_goal(standing.target)})",
    ]


def _times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def _goal(target: Target) -> str:
    return ", ".join("-" if ratio is None else f"{ratio:g}x" for ratio in target)
