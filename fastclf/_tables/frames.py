"""Match the columns of a data frame or an array to those that a model was trained on."""

import itertools
import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from fastclf._tables.messages import counted
from fastclf._tables.spelling import find, name_key


def has_names(labels: Sequence[Any]) -> bool:
    """Say whether a frame's labels are more than the numbers that pandas or Polars gives columns.

    A few may have been dropped. Years, or numbers out of order, are names.
    """
    if all(isinstance(label, str) and re.fullmatch(r"column_\d+", label) for label in labels):
        labels = [int(label.removeprefix("column_")) for label in labels]
    if not all(isinstance(label, Integral) for label in labels):
        return True
    return not all(a < b for a, b in itertools.pairwise([-1, *labels, 2 * len(labels) + 1]))


def goes_by_name(names: Sequence[Any], named: bool, wanted: list[str], has_header: bool) -> bool:
    """Say whether columns are found by name. `has_header` is whether those of training had any."""
    if named:
        return has_header or -1 not in find(wanted, names, name_key)
    return has_header and set(wanted) <= set(map(str, names))


def names_by_position(
    where: str, width: int, features: list[str], columns: list[str] | None, target: str | None
) -> list[str]:
    """Name so many columns: as all those of training, all but the target, or just those in use."""
    every, used = columns or features, set(features)
    unlabelled = [name for name in every if name != target]
    choices = {len(own): own for own in ([n for n in every if n in used], unlabelled, every)}
    if width not in choices:
        counts = [f"the {len(every)} of training"]
        counts += [f"{len(unlabelled)} without the target"] * (unlabelled != every)
        counts += [f"just the {len(used)} in use"] * (len(used) < len(unlabelled))
        raise ValueError(
            f"{where} has {counted(width, 'column')}. Without names they are matched by position, "
            f"so it needs {', or '.join(counts)}."
        )
    return choices[width]
