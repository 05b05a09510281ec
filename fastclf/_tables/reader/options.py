"""What decides a question about a file in place of a guess: its user, or a model's training."""

import dataclasses
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from fastclf._tables.messages import quote
from fastclf._tables.spelling import fold, tidy

_CHOICES = {
    "format": ("text", "libsvm", "workbook", "parquet", "arff"),
    "decimal": (".", ","),
    "spellings": ("join", "keep"),
}


def as_list(values: Any) -> list[Any]:
    """Let a single name stand for a list of one."""
    return [values] if isinstance(values, str | int | float) else list(values)


@dataclasses.dataclass
class ReadOptions:
    """The overrides that `fastclf.workflow.read_data` describes. None leaves one to a guess."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    quotes: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    header: bool | None = None
    units: bool | None = None
    row_names: bool | None = None
    decimal: str | None = None
    missing: Any = None
    spellings: str | None = None
    names: Any = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"--{name} must be one of {choices}, not {quote(value)}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"--separator must be one character, not {quote(self.separator)}.")
        if min(self.skip_rows or 0, self.skip_footer or 0) < 0:
            raise ValueError("--skip-rows and --skip-footer cannot be negative.")
        if self.missing is not None:
            self.missing = [fold(mark, missing=()) for mark in as_list(self.missing)]
        if self.names is not None:
            self.names = [tidy(str(name)) for name in as_list(self.names)]
            if not (self.names and all(self.names)):
                raise ValueError("--names has an empty name. Give one for every column.")
            if (usual := Counter(self.names).most_common(1)[0])[1] > 1:
                raise ValueError(f"--names has {quote(usual[0])} more than once.")


class TrainingSchema(NamedTuple):
    """What a model expects of a new file."""

    sparse: bool
    features: Collection[str]  #: By `name_key`.
    has_header: bool
    known: set[str]  #: Its categories and classes, by `fold`.
    settled: dict[str, Any]  #: As in `TableClassifier`.
    every_row: bool  #: Whether each row needs a prediction.
