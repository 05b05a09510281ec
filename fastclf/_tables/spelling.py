"""When two pieces of text mean the same, and when one means nothing."""

import functools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any

#: Folded marks of a missing value. "none" and "-" are not here: either can be a category.
GAPS = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_WHOLE = re.compile(r"(-?\d+)\.0+")
NUMERAL = re.compile(r"[-+]?((0|[1-9]\d{0,14})([.,]\d+)?|\.\d+)(e[-+]\d+)?")  # Not 007 or 1E3.
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\ufeff]")  # They come with pasted text.


def as_text(value: Any) -> str:
    """Write a typed value as a cell: 1.0 as 1, and a missing one as ""."""
    if type(value) is str:
        return value
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


@functools.lru_cache(2**12)
def tidy(text: str) -> str:
    """Even out spaces and accents, and leave text looking as its author wrote it."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


@functools.lru_cache(2**12)
def flatten(text: str) -> str:
    """Also even out case, apostrophes, and variants of a character such as full-width digits."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold().replace("\u2019", "'")


def fold(value: Any, missing: Collection[str] | None = None, exact: bool = False) -> str:
    """Return the form in which a model stores a category, or "" for one of the marks of a gap."""
    flat = flatten(text := as_text(value))
    if whole := _WHOLE.fullmatch(flat):  # A column of codes turns to 1.0, 2.0 once it has a gap.
        flat = whole[1]
    if flat in (GAPS if missing is None else missing):
        return ""
    return tidy(text) if exact else flat.removesuffix(".") or flat


def label_key(text: str) -> str:
    """Return what the spellings of a label have in common, with +2.50 as 2.5 and 1,000 as 1000."""
    text = fold(text, missing=())
    text = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
    return as_text(float(text.replace(",", "."))) if NUMERAL.fullmatch(text) else text


def name_key(name: str) -> str:
    """Return what `PassengerId`, `passenger_id` and `Passenger ID` have in common."""
    return re.sub(r"[\s_.-]", "", flatten(name))


def find(values: Iterable[Any], among: Iterable[Any], key: Callable[[str], str]) -> list[int]:
    """Give each value's position, or else that of the only one with its key, or else -1."""
    texts, places = list(map(as_text, values)), {as_text(x): i for i, x in enumerate(among)}
    alike: dict[str, int] = {}
    for text in places if set(texts) - places.keys() else ():
        alike[key(text)] = -1 if key(text) in alike else places[text]
    return [places[text] if text in places else alike.get(key(text), -1) for text in texts]
