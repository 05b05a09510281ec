"""Guess which variants will be called next, from the typical uses that resemble this one.

`typical_uses.jsonl` opens with the size of each variant's code, by its label. Then it has a line
for each way that some typical uses went: how many they were, the callers of their entry points, and
the labels of their variants. ``python -m tests.typical_uses`` writes it.
"""

import collections
import functools
import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from fastclf._core.compile.declared import Variant, declarations
from fastclf._core.compile.signatures import writable
from fastclf._core.compile.source_stamp import read

FILE = Path(__file__).with_name("typical_uses.jsonl")
_WEIGHT_OF_A_MISMATCH = 0.1


class Use(NamedTuple):
    """What a fit and a prediction, a validation or a command was seen to need."""

    n_seen: int
    callers: set[str]
    variants: list[Variant]  #: In the order of their first calls.


def label(variant: Variant) -> str:
    """Name a variant briefly, whichever of its arrays are read-only."""
    checksum = zlib.crc32(repr((variant.name, writable(variant.signature))).encode())
    return f"{variant.name.rpartition('.')[2]}.{checksum:08x}"


@functools.cache
def _lines() -> list[Any]:
    return [json.loads(line) for line in (read(FILE) or b"{}").splitlines()]


def effort(variant: Variant) -> int:
    """Rank variants by the time that they take to compile, which grows with their code's size."""
    return _lines()[0].get(label(variant), 1)


@functools.cache
def _uses() -> list[Use]:
    known = {label(variant): variant for variant in declarations()}
    return [
        Use(n_seen, set(callers), [known[each] for each in labels if each in known])
        for n_seen, callers, labels in _lines()[1:]
    ]


def _mismatches(use: Use, callers: set[str], variant: Variant, earlier: set[Variant]) -> int:
    """Count the callers that a use lacks, its calls that were skipped, and those that differ."""
    # An earlier call may belong to another model. It counts only if the use takes the same loop
    # with other types, as for sparse rows in place of dense ones.
    loops = {each.name for each in use.variants}
    otherwise = [each for each in earlier if each.name in loops and each not in use.variants]
    before = use.variants[: use.variants.index(variant)] if variant in use.variants else [variant]
    return len(callers - use.callers) + len(set(before) - earlier) + len(otherwise)


def chances(callers: set[str], variant: Variant, earlier: set[Variant]) -> dict[Variant, float]:
    """Estimate the chance of each further variant, given this call and the earlier ones."""
    weights = [
        use.n_seen * _WEIGHT_OF_A_MISMATCH ** _mismatches(use, callers, variant, earlier)
        for use in _uses()
    ]
    found: dict[Variant, float] = collections.defaultdict(float)
    total = sum(weights)
    for use, weight in zip(_uses(), weights, strict=True):
        for other in use.variants:
            found[other] += weight / total
    return {other: found[other] for other in found if other != variant and other not in earlier}
